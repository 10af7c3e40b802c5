/*
 * The maps and globals of the sampling program. The kernel never nests two perf-event programs on
 * a CPU, so one scratch area for each CPU is enough. Functions that are not static are verified
 * once rather than at each call, which is what keeps the program within the verifier's limits.
 * docs/architecture.md lists the rules that keep it acceptable to every verifier.
 */
#pragma once

#include "bpf/kernel.h"
#include "bpf/shared/samples.h"
#include "bpf/shared/unwind.h"

#define MAPPING_CACHE_SIZE 8
#define MAPLE_MAX_PIVOTS 15
#define MAX_NAME_PART 256
#define MAX_BRANCHES 32

const volatile struct settings settings = { 0 };
volatile struct control control;
__u32 announcements; /* in this epoch */
__u32 kernel_names_found; /* since control.names_epoch */
__u32 module_changes;

struct mapping {
	__u64 start;
	__u64 end;
	__u64 bias; /* address - bias = offset */
	__u64 file; /* as in `struct place` */
	struct file *kernel_file;
	__u64 unannounced; /* an address in it, until mapping_announce() has run; else 0 */
	__u64 table; /* as in `struct file_state`; set afresh by mapping_find() */
	bool is_known; /* it has been found in `files` */
};

struct user_walk {
	struct unwind_state state;
	struct mapping mapping; /* of the current frame */
	struct unwind_rule rule;
	__u64 rule_address; /* what `rule` is for; recursion asks for the same one again */
	__u64 ordinary_start, ordinary_end; /* the last mapping found not to be a device's */
	bool starts_at_leaf;
};

/* As the kernel's struct perf_branch_entry. */
struct branch {
	__u64 from;
	__u64 to;
	__u64 flags;
};

/* What one sample has worked out so far, and room to build records in. */
struct scratch {
	__u64 began; /* the time, if this sample is one of those that are timed; else 0 */
	__u64 exec_id;
	__u64 process;
	__u64 announced_process; /* the key last found in `announced` */
	bool is_32_bit;
	bool saw_anonymous;

	struct mapping mapping; /* the last one found */
	__u64 cache_owner;
	__u32 cache_used;
	bool cache_has_unannounced;
	struct mapping cache[MAPPING_CACHE_SIZE];

	__u64 pivots[MAPLE_MAX_PIVOTS];
	struct user_walk walk;
	__u32 depth;
	__u32 max_depth;
	__u64 kernel_stack[MAX_KERNEL_FRAMES + 1];
	struct branch branches[MAX_BRANCHES];
	struct stack_record stack;

	union {
		struct process_record process_record;
		struct kernel_name_record kernel_name;
		struct code_record code;
	};
	char path[PATH_PARTS_SIZE + MAX_NAME_PART];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, MAX_EVENTS);
	__type(key, __u32);
	__type(value, struct event_totals);
} totals SEC(".maps");

/* Draining a map in use loses counts, so two alternate. The collector sizes those with 1 entry. */
struct counts_map {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(struct count_key));
	__uint(value_size, sizeof(struct count_value));
} counts_even SEC(".maps"), counts_odd SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__type(key, __u32);
	__array(values, struct counts_map);
} live_counts SEC(".maps") = { .values = { &counts_even } };

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, __u32);
} announced SEC(".maps"), kernel_names SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 8192);
	__type(key, __u64);
	__type(value, struct file_state);
} files SEC(".maps");

/* The collector sets the size of its one value. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, 1);
} unwind_pool SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} only_cgroup SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} collector_ring SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 << 10);
} opener_ring SEC(".maps");

static __always_inline struct scratch *scratch_get(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&scratches, &zero);
}

/* The verifier must see that a bpf_loop() callback gives 0 or 1, whatever the compiler knows. */
static __always_inline long loop_ends_if(long ends)
{
	barrier_var(ends);
	return ends & 1;
}

/* Folds a word into an id. Start from `settings.seed`. */
static __always_inline __u64 id_mix(__u64 id, __u64 word)
{
	id = (id ^ word) * 0xbf58476d1ce4e5b9;
	id = (id ^ id >> 32) * 0x94d049bb133111eb;
	return id ^ id >> 29;
}
