/*
 * mem-wait's part of a timer sample. It announces a site once that is hot. After the collector has
 * stored a recipe for the site, each sample there is a probe: the data address is computed and
 * added to the thread's sketch. docs/mem-wait.md has the method.
 */
#pragma once

#include "bpf/process.h"
#include "bpf/shared/mem_wait/recipe_follow.h"
#include "bpf/shared/mem_wait/site_record.h"

#define HITS_TO_ANNOUNCE 3
#define HITS_WHEN_BUSY 12
#define HITS_LAST_TICKS 30
/* Decoding a site costs as much as dozens of samples, so announcements are rate-limited. */
#define ANNOUNCEMENT_SPACING_NS (1000000000 / 32)
#define ANNOUNCEMENT_BURST 512
/* Caps the time between two probes of a site: in a longer gap the thread ran other code. */
#define MAX_GAP_PERIODS 4
#define STACK_RED_ZONE 128
#define STACK_REACH 16384
#define THREADS_A_CPU 16
#define SMALLEST_PAGE 4096

/* Both are set only if mem-wait is on. */
const volatile __u32 private_cache_lines;
const volatile __u32 probed_event;

/* The rate limiter's state: each announcement moves this time on by the spacing. */
__u64 rate_limit_until;

struct site_hits {
	__u32 tag;
	__u16 count;
	__u16 tick;
};

struct sketch_slot {
	__u64 owner;
	__u64 last_probe;
	__u64 last_sample; /* its thread's `samples` at the last probe */
	struct sketch sketch;
};

struct sketch_set {
	struct sketch_slot ways[SKETCH_WAYS];
};

struct thread_history {
	__u32 thread;
	__u16 probes; /* as `thread_history` in struct probe */
	__u16 samples; /* a measure of its CPU time */
};

struct wait_scratch {
	struct thread_history threads[THREADS_A_CPU]; /* kept from sample to sample */
	__u64 site;
	struct recipe_registers registers;
	struct site_record record;
	struct evidence_record report;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct wait_scratch));
} wait_scratches SEC(".maps");

/* The collector sizes these three. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct site_hits);
} site_hits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct recipe));
} recipes SEC(".maps");

/* No lock: a thread runs on one CPU at a time, and a race for a slot spoils only one probe. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct sketch_set));
} sketches SEC(".maps");

/* NULL without mem-wait, so that the verifier skips the callers' code as dead. */
static __always_inline struct wait_scratch *wait_scratch_get(void)
{
	__u32 zero = 0;

	return private_cache_lines ? bpf_map_lookup_elem(&wait_scratches, &zero) : NULL;
}

static __always_inline long read_user_or_kernel(void *to, __u32 size, __u64 from)
{
	if ((__s64)from < 0)
		return bpf_probe_read_kernel(to, size, (void *)from);
	return bpf_probe_read_user(to, size, (void *)from);
}

static __always_inline struct thread_history *thread_history_get(struct wait_scratch *wait)
{
	__u32 thread = bpf_get_current_pid_tgid();
	struct thread_history *history = &wait->threads[thread % THREADS_A_CPU];

	if (history->thread != thread)
		*history = (struct thread_history){ .thread = thread };
	return history;
}

/* Reads only near the stack pointer. Other memory might be a device's, where reads have effects. */
static inline __u64 recipe_read_stack(const struct recipe_registers *registers, __u64 address)
{
	__u64 top = registers->value[offsetof(struct registers, sp) / sizeof(__u64)];
	__u64 word = 0;

	if (address - top + STACK_RED_ZONE < STACK_REACH)
		read_user_or_kernel(&word, sizeof(word), address);
	return word;
}

/* Reads up to `room` bytes before `ip`, or after it; fewer if the next page is not in memory. */
__noinline int site_read_side(__u64 ip, __u64 room, int before)
{
	struct wait_scratch *wait = wait_scratch_get();
	__u64 in_page = before ? ip % SMALLEST_PAGE : SMALLEST_PAGE - ip % SMALLEST_PAGE;

	if (!wait)
		return 0;
	for (int attempt = 0; attempt < 2; attempt++, room = in_page < room ? in_page : room) {
		__u64 size = room, at;

		barrier_var(size);
		if (size > SITE_WINDOW_REACH)
			size = SITE_WINDOW_REACH;
		at = SITE_WINDOW_REACH - (before ? size : 0);
		/* Linux 6.1 loses the bounds of a pointer that is subtracted from. */
		barrier_var(at);
		if (!read_user_or_kernel(&wait->record.window.bytes[at], size,
					 ip + at - SITE_WINDOW_REACH))
			return size;
	}
	return 0;
}

enum site_heat {
	SITE_COLD,
	SITE_WARM,
	SITE_HOT
};

/* Sites that hash to one slot compete by majority vote, so the most frequent keeps it. */
static __always_inline enum site_heat site_add_hit(__u64 site, __u32 needed)
{
	__u32 index = site % SITE_HIT_SLOTS, tag = site >> 32;
	struct site_hits *hits = bpf_map_lookup_elem(&site_hits, &index);
	__u16 tick = control.tick;

	if (!hits)
		return SITE_COLD;
	if (!hits->count || (__u16)(tick - hits->tick) > HITS_LAST_TICKS) {
		*hits = (struct site_hits){ .tag = tag, .count = 1, .tick = tick };
		return SITE_COLD;
	}
	if (hits->tag != tag) {
		hits->count--;
		return SITE_COLD;
	}
	if (++hits->count < needed)
		return SITE_COLD;
	/* Start again, so that the site is announced again if this record is lost. */
	hits->count = 0;
	return (__u16)(tick - hits->tick) <= 1 ? SITE_HOT : SITE_WARM;
}

/* `start` and `end` bound the code that `ip` is in. */
__noinline int site_count_hit(__u64 ip, __u64 start, __u64 end)
{
	struct wait_scratch *wait = wait_scratch_get();
	__u64 now = bpf_ktime_get_ns(), until = rate_limit_until;
	__u64 burst_used = until > now ? (until - now) / ANNOUNCEMENT_SPACING_NS : 0;
	struct site_record *record;
	enum site_heat heat;

	if (!wait || burst_used >= ANNOUNCEMENT_BURST)
		return 0;
	heat = site_add_hit(wait->site, burst_used < ANNOUNCEMENT_BURST / 2 ? HITS_TO_ANNOUNCE
									    : HITS_WHEN_BUSY);
	if (heat == SITE_COLD)
		return 0;
	rate_limit_until = (until > now ? until : now) + ANNOUNCEMENT_SPACING_NS;
	record = &wait->record;
	__builtin_memset(&record->window, 0, sizeof(record->window));
	record->window.before = site_read_side(ip, ip - start, true);
	record->window.after = site_read_side(ip, end - ip, false);
	record_begin(&record->head, RECORD_SITE, wait->site, sizeof(*record));
	/* A hot site's process may exit soon. A warm one is not worth waking three processes. */
	bpf_ringbuf_output(&collector_ring, record, sizeof(*record),
			   heat == SITE_HOT ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
	return 0;
}

/* The owner's slot; else the one in its set that has been idle longest, emptied. */
static __always_inline struct sketch_slot *sketch_find(__u64 owner)
{
	__u32 index = owner % SKETCH_SETS;
	struct sketch_set *set = bpf_map_lookup_elem(&sketches, &index);
	struct sketch_slot *oldest;

	if (!set)
		return NULL;
	oldest = &set->ways[0];
	for (int i = 0; i < SKETCH_WAYS; i++) {
		if (set->ways[i].owner == owner)
			return &set->ways[i];
		if (set->ways[i].last_probe < oldest->last_probe)
			oldest = &set->ways[i];
	}
	__builtin_memset(oldest, 0, sizeof(*oldest));
	oldest->owner = owner;
	return oldest;
}

__noinline __u64 site_address(void)
{
	struct wait_scratch *wait = wait_scratch_get();
	struct recipe *recipe = wait ? bpf_map_lookup_elem(&recipes, &wait->site) : NULL;

	return recipe ? recipe_address(recipe, &wait->registers) : 0;
}

__noinline int site_probe(__u64 process, __u64 period)
{
	struct wait_scratch *wait = wait_scratch_get();
	struct recipe *recipe = wait ? bpf_map_lookup_elem(&recipes, &wait->site) : NULL;
	struct probe probe = { .cache_lines = private_cache_lines };
	__u64 now = bpf_ktime_get_ns();
	struct thread_history *history;
	struct evidence_record *report;
	struct sketch_slot *slot;
	__u16 gap;

	if (!recipe)
		return 0;
	wait->registers.salt = now;
	probe.address = site_address();
	probe.ending = recipe_loop_is_ending(recipe, &wait->registers);
	history = thread_history_get(wait);
	slot = sketch_find(id_mix(id_mix(wait->site, process), history->thread));
	if (!slot)
		return 0;
	gap = history->samples - slot->last_sample;
	probe.elapsed_ns = period * (gap && gap < MAX_GAP_PERIODS ? gap : MAX_GAP_PERIODS);
	probe.thread_history = history->probes;
	sketch_add(&slot->sketch, recipe, &probe);
	history->probes = probe.thread_history;
	slot->last_sample = history->samples;
	slot->last_probe = now;
	if (!sketch_report_is_due(&slot->sketch))
		return 0;
	report = &wait->report;
	report->process = process;
	report->shape = recipe->shape;
	report->evidence = slot->sketch.evidence;
	if (record_send(&report->head, RECORD_EVIDENCE, wait->site, sizeof(*report)))
		slot->sketch.evidence = (struct evidence){ 0 };
	return 0;
}

/*
 * The id includes the user, who can rewrite a private mapping of a file's code and must not affect
 * others' recipes. A JIT reuses addresses, so for anonymous code it includes the code's bytes.
 */
static __always_inline __u64 site_id(struct scratch *scratch, struct task_struct *task,
				     const struct place *place, __u64 ip)
{
	__u64 id = id_mix(id_mix(settings.seed, place->file), place->offset);
	__u64 code = 0;

	if (place->file != PLACE_ANONYMOUS)
		return id_mix(id, process_owner(task));
	if (ip - scratch->mapping.start >= sizeof(code))
		bpf_probe_read_user(&code, sizeof(code), (void *)(ip - sizeof(code)));
	return id_mix(id_mix(id, scratch->exec_id), code);
}

/* Call while the scratch area's `mapping` is still that of the sampled address. */
static __always_inline void wait_sample(struct bpf_perf_event_data *context,
					struct scratch *scratch, struct task_struct *task,
					const struct place *place, __u64 period)
{
	const volatile __u64 *words = (const volatile __u64 *)&context->regs;
	struct wait_scratch *wait = wait_scratch_get();
	bool in_kernel = place->file == PLACE_KERNEL;
	__u64 ip = context->regs.ip;
	struct recipe *recipe;

	if (!wait || place->file == PLACE_UNKNOWN ||
	    (in_kernel ? !place->offset : scratch->is_32_bit))
		return;
	thread_history_get(wait)->samples++;
	wait->site = site_id(scratch, task, place, ip);
	recipe = bpf_map_lookup_elem(&recipes, &wait->site);
	if (!recipe) {
		site_count_hit(ip, in_kernel ? 0 : scratch->mapping.start,
			       in_kernel ? ~0ULL : scratch->mapping.end);
		return;
	}
	if (!recipe->step_count)
		return;
#pragma unroll
	for (__u32 i = 0; i < RECIPE_REGISTERS; i++)
		if (i < sizeof(context->regs) / sizeof(__u64))
			wait->registers.value[i] = words[i];
	wait->report.place = *place;
	site_probe(scratch->process, period);
}
