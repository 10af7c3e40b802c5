/*
 * Times reads of cache lines, to learn where they are. The line that a sample was waiting for has
 * just arrived, so it is queued and read at a later sample of the thread: by then it is back
 * wherever such lines usually are. docs/mem-wait.md has the method.
 */
#pragma once

#include "bpf/data_region.h"

#define PROBE_QUEUE_SIZE 256
/* Long enough for a program that waits at all to push a line out of its private cache. */
#define PROBE_DELAY_MS 200
/* A new thread may exit soon, so its delay is a part of its age. */
#define PROBE_DELAY_OF_AGE 4
/* A thread that sleeps pushes nothing out, so it must also have run for this long. */
#define PROBE_DELAY_CPU_MS 8
#define NS_TO_MS_SHIFT 20

/* The first reads after an interrupt are slow, until their code and branches are warm. */
#define WARM_UP_READS 3
/* The clock has become too slow to time with, if a cached line takes longer than this. */
#define SLOWEST_CONTROL_NS 600
/* Two controls that differ by more than this are not both to be trusted. */
#define CONTROL_NOISE_NS 15
/* The interrupt itself costs TLB entries, so only a few probes are left to show page walks. */
#define COLD_TLB_ONE_IN 4
#define NEAR_BYTES (4 * CACHE_LINE)
#define AHEAD_STRIDES 32

/* The probes' time for each sample, which leaves the rest of a microsecond for queueing. */
#define BUDGET_NS 450
#define MOST_SAVED_NS 16000
/* Set aside when a line is queued, so that the budget does not swing with the delay. */
#define USUAL_PROBE_NS 700

volatile struct probe_settings probe_settings;

struct queued_line {
	__u64 line : 54; /* its address, in lines */
	__u64 is_of_hot_site : 1;
	__u64 is_repeat : 1;
	__u64 since_first : 8; /* for a repeat, how many serial numbers ago its access was */
	__u32 ms;
	__u16 cpu_ms;
	__u16 context;
};

struct probe_queue {
	__u64 thread;
	__u64 cpu_ns; /* the weight of its accesses so far */
	__u64 last_ns;
	__u32 first_ms, last_ms;
	__u32 head, tail; /* serial numbers */
	__s32 budget_ns;
	bool cannot_time; /* as its last probes showed */
	struct queued_line lines[PROBE_QUEUE_SIZE];
};

/* No lock: a thread runs on one CPU at a time, and a race for a queue spoils only a few probes. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* the collector sizes it */
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct probe_queue));
} probe_queues SEC(".maps");

static __always_inline struct probe_queue *probe_queue_at(__u32 index)
{
	index %= wait_settings.queue_count;
	return bpf_map_lookup_elem(&probe_queues, &index);
}

static __always_inline void probe_queue_prefetch(__u64 thread)
{
	const struct probe_queue *queue = probe_queue_at(thread);

	if (queue)
		prefetch(queue);
}

/* The index of the thread's queue. It has two to choose from, and takes the idler if it must. */
__noinline __u32 probe_queue_claim(__u64 thread, __u32 now_ms)
{
	__u32 index = thread, other = thread >> 32;
	struct probe_queue *queue, *second;

	if (!wait_settings.enabled)
		return 0;
	queue = probe_queue_at(index);
	if (usually(!queue || queue->thread == thread))
		return index;
	second = probe_queue_at(other);
	if (!second || second->thread == thread)
		return other;
	if (now_ms - second->last_ms > now_ms - queue->last_ms) {
		queue = second;
		index = other;
	}
	queue->thread = thread;
	queue->first_ms = now_ms;
	queue->head = queue->tail;
	queue->cannot_time = false;
	queue->budget_ns = MOST_SAVED_NS;
	return index;
}

/*
 * The copy has fewer branches, so it is the steadier. But on Intel's cores its string instruction
 * also touches the next line, and so times that.
 */
static __always_inline bool probe_read(__u8 *byte, __u64 address)
{
	if (probe_settings.reads_by_copy)
		return bpf_probe_read_user(byte, 1, (void *)address) == 0;
	return bpf_probe_read_user_str(byte, 1, (void *)address) >= 0;
}

/* One loop with no other branch, so that every read meets the same warm code. Returns its end. */
__noinline __u64 probe_time_reads(void)
{
	struct wait_scratch *wait = wait_scratch_get();
	__u64 before = 0;

	if (!wait)
		return 0;
#pragma nounroll
	for (__u32 i = 0; i < MAX_READS && i < wait->read_count; i++) {
		__u64 was_read = probe_read(&wait->byte, wait->reads[i]), now;

		barrier_var(was_read);
		now = bpf_ktime_get_ns();
		wait->reads[i] = (now - before) * was_read;
		before = now;
	}
	return before;
}

static __always_inline __u32 probe_plan_read(struct wait_scratch *wait, __u64 address)
{
	wait->reads[wait->read_count % MAX_READS] = address & -(__u64)CACHE_LINE;
	return wait->read_count++;
}

/* Returns the read's place in the plan, or 0 if the address is not safe to read. */
static __always_inline __u32 probe_plan(struct wait_scratch *wait, __u64 address, bool warms_tlb)
{
	if (!data_region_find(address))
		return 0;
	if (warms_tlb)
		probe_plan_read(wait, address ^ SMALLEST_PAGE / 2);
	return probe_plan_read(wait, address);
}

/* Whether the queue has a line that is `nth` from its head, and old enough. */
static __always_inline bool probe_is_due(const struct probe_queue *queue, __u32 nth, __u32 delay_ms)
{
	const struct queued_line *line = &queue->lines[(queue->head + nth) % PROBE_QUEUE_SIZE];

	return queue->tail - queue->head > nth && queue->last_ms - line->ms >= delay_ms &&
	       (__u16)((queue->cpu_ns >> NS_TO_MS_SHIFT) - line->cpu_ms) >= PROBE_DELAY_CPU_MS;
}

/* A batch has a fixed cost, so one that is not full waits for longer. */
static __always_inline bool probe_batch_is_due(const struct probe_queue *queue, __u32 delay_ms)
{
	return probe_is_due(queue, PROBES_AT_ONCE - 1, delay_ms) ||
	       probe_is_due(queue, 0, 3 * delay_ms);
}

/* Moves the oldest line from the queue to the plan, and its place in that to the result's `ns`. */
__noinline int probe_plan_oldest(__u32 delay_ms)
{
	struct wait_scratch *wait = wait_scratch_get();
	struct probe_queue *queue = wait ? probe_queue_at(wait->queue) : NULL;
	const struct queued_line *line;
	struct probe_result *result;
	bool warms_tlb;
	__u32 count;

	if (!queue || !probe_is_due(queue, 0, delay_ms))
		return 0;
	line = &queue->lines[queue->head % PROBE_QUEUE_SIZE];
	count = wait->access.probe_count++ % PROBES_AT_ONCE;
	/* A lone sample needs a reading that it can go by. */
	warms_tlb = probe_settings.always_warms_tlb || !line->is_of_hot_site || line->is_repeat ||
		    (queue->head + (wait->registers.random >> 16)) % COLD_TLB_ONE_IN;
	wait->probed_lines[count] = line->line;
	result = &wait->access.probes[count];
	*result = (struct probe_result){ .flags = warms_tlb ? PROBE_TLB_WARMED : 0 };
	/* A second read of one line would find it cached by the first. */
	for (__u32 i = 0; i < PROBES_AT_ONCE - 1 && i < count; i++)
		if (wait->probed_lines[i] == line->line)
			*result = wait->access.probes[i];
	result->ns = result->ns ?: probe_plan(wait, (__u64)line->line * CACHE_LINE, warms_tlb);
	result->serial = queue->head++ - line->since_first;
	result->flags &= PROBE_TLB_WARMED;
	result->flags |= line->context == wait->context ? PROBE_IN_CONTEXT : 0;
	result->flags |= line->is_repeat ? PROBE_REPEATED : 0;
	return 1;
}

/* How many strides of `length` bytes lead to a line that the core has not fetched yet. */
static __always_inline __u64 probe_strides_ahead(const struct access_record *access, __u64 length)
{
	__u64 strides = probe_settings.reach.bytes / length;

	strides = strides > AHEAD_STRIDES ? strides : AHEAD_STRIDES;
	/* Neither stores nor a string instruction run ahead. */
	if (!(access->shape.traits & ACCESS_WRITES) && access->shape.loop_length > 1)
		strides += (__u64)probe_settings.reach.instructions / access->shape.loop_length;
	/* A tile of a matrix ends after a few rows, and the rest is not its concern. */
	if (length > NEAR_BYTES && access->rounds_left && strides >= access->rounds_left)
		return access->rounds_left - 1;
	return strides;
}

/*
 * If the lines around an access are cached, it is part of a scan, or of work on one block. Their
 * page has just been used, but on a busy core the interrupt may have cost its TLB entry.
 */
__noinline int probe_plan_neighbours(void)
{
	struct wait_scratch *wait = wait_scratch_get();
	__u64 address, length, distance;
	__s64 stride;

	if (!wait)
		return 0;
	address = wait->address;
	stride = wait->access.stride;
	length = stride < 0 ? -stride : stride;
	distance = NEAR_BYTES + wait->registers.random % NEAR_BYTES;
	wait->access.behind_ns = wait->access.ahead_ns = 0;
	if (stride) {
		wait->access.behind_ns =
			probe_plan(wait, address - stride * (NEAR_BYTES / length + 1), true);
		distance = probe_strides_ahead(&wait->access, length);
		wait->access.ahead_ns = probe_plan(wait, address + stride * distance, true);
	} else if (address & 2 * NEAR_BYTES) { /* which keeps it in the same page */
		wait->access.behind_ns = probe_plan(wait, address - distance, true);
	} else {
		wait->access.ahead_ns = probe_plan(wait, address + distance, true);
	}
	return 0;
}

/* Turns a read's place in the plan into its time. */
__noinline int probe_excess(__u32 place, __u64 control)
{
	struct wait_scratch *wait = wait_scratch_get();
	__u64 ns = wait && place ? wait->reads[place % MAX_READS] : 0;

	if (!ns)
		return NOT_TIMED;
	return (ns < 30000 ? ns : 30000) - control;
}

static __always_inline void probe_enqueue(struct probe_queue *queue, struct queued_line line)
{
	line.ms = queue->last_ms;
	line.cpu_ms = queue->cpu_ns >> NS_TO_MS_SHIFT;
	queue->lines[queue->tail++ % PROBE_QUEUE_SIZE] = line;
	queue->budget_ns -= USUAL_PROBE_NS;
}

/* A line that was cached at one probe may be one that comes and goes, which a second can show. */
__noinline int probe_queue_again(__u32 nth)
{
	struct wait_scratch *wait = wait_scratch_get();
	struct probe_queue *queue = wait ? probe_queue_at(wait->queue) : NULL;
	struct probe_result *result;
	struct queued_line line;

	if (!queue || nth >= PROBES_AT_ONCE || nth >= wait->access.probe_count)
		return 0;
	result = &wait->access.probes[nth];
	line = queue->lines[result->serial % PROBE_QUEUE_SIZE];
	if (result->ns == NOT_TIMED || result->ns >= SLOW_NS || result->flags & PROBE_REPEATED ||
	    !line.is_of_hot_site || queue->tail - result->serial >= PROBE_QUEUE_SIZE)
		return 0;
	line.is_repeat = true;
	line.since_first = queue->tail - result->serial;
	probe_enqueue(queue, line);
	result->flags |= PROBE_TO_BE_REPEATED;
	return 0;
}

/* `cached` is an address whose line is in the cache, and that no other core writes. */
static __always_inline void probe_lines(struct wait_scratch *wait, struct probe_queue *queue,
					__u32 delay_ms, __u64 cached)
{
	__u64 start = bpf_ktime_get_ns(), spent, control, warmed_up;
	struct access_record *access = &wait->access;
	bool has_miss = false;

	wait->read_count = 0;
	for (int i = 0; i < WARM_UP_READS; i++)
		probe_plan_read(wait, cached);
	probe_plan_neighbours();
	for (int i = 0; i < PROBES_AT_ONCE; i++)
		probe_plan_oldest(delay_ms);
	probe_plan_read(wait, cached);
	spent = probe_time_reads() - start;
	/* A hypervisor may have paused the CPU meanwhile. */
	queue->budget_ns += access->probe_count * USUAL_PROBE_NS -
			    (spent < MOST_SAVED_NS ? spent : MOST_SAVED_NS);

	control = wait->reads[(wait->read_count - 1) % MAX_READS];
	warmed_up = wait->reads[WARM_UP_READS - 1];
	control = control > warmed_up + CONTROL_NOISE_NS ? warmed_up : control;
	/* Nor can code be read that is mapped only to be run. */
	queue->cannot_time =
		!control || (control > SLOWEST_CONTROL_NS && warmed_up > SLOWEST_CONTROL_NS);
	if (!control || control > SLOWEST_CONTROL_NS) {
		access->behind_ns = access->ahead_ns = NOT_TIMED;
		access->probe_count = 0;
		return;
	}
	access->behind_ns = probe_excess(access->behind_ns, control);
	access->ahead_ns = probe_excess(access->ahead_ns, control);
	for (int i = 0; i < PROBES_AT_ONCE; i++) {
		access->probes[i].ns = probe_excess(access->probes[i].ns, control);
		has_miss |= i < access->probe_count && access->probes[i].ns >= DISTANT_NS;
	}
	for (int i = 0; i < PROBES_AT_ONCE && has_miss; i++)
		probe_queue_again(i);
}

/* The thread's samples since its last access have added to its budget too. */
static __always_inline void probe_earn(struct probe_queue *queue,
				       const struct access_record *access)
{
	__u64 samples = (access->time - queue->last_ns + access->weight / 2) / (access->weight | 1);
	__s64 budget = queue->budget_ns + BUDGET_NS * (samples < 1 ? 1 : samples < 4 ? samples : 4);

	queue->last_ns = access->time;
	queue->budget_ns = budget > MOST_SAVED_NS    ? MOST_SAVED_NS
			   : budget < -MOST_SAVED_NS ? -MOST_SAVED_NS
						     : budget;
}

/* Probes the thread's lines that are due, several at a time to share the cost, and queues this. */
__noinline int probe_access(__u64 ip)
{
	struct wait_scratch *wait = wait_scratch_get();
	struct probe_queue *queue;
	__u32 now_ms, delay_ms;

	if (!wait)
		return 0;
	now_ms = wait->access.time >> NS_TO_MS_SHIFT;
	wait->queue = probe_queue_claim(wait->access.thread, now_ms);
	queue = probe_queue_at(wait->queue);
	if (!queue)
		return 0;
	queue->last_ms = now_ms;
	wait->context = id_mix(wait->access.key.stack, ip / CACHE_LINE);
	queue->cpu_ns += wait->access.weight;
	probe_earn(queue, &wait->access);
	delay_ms = (queue->last_ms - queue->first_ms) / PROBE_DELAY_OF_AGE;
	delay_ms = delay_ms < PROBE_DELAY_MS ? delay_ms : PROBE_DELAY_MS;
	/* A random part keeps the probes from falling in step with a program's phases. */
	if (seldom(probe_batch_is_due(queue, delay_ms - (wait->registers.random >> 32) %
								(delay_ms / 4 + 1))))
		probe_lines(wait, queue, delay_ms / 2, ip);
	if (queue->cannot_time)
		wait->access.flags |= ACCESS_UNTIMED;
	/* A site that has a recipe is hot, so others of its samples can speak for this one. */
	if (queue->tail - queue->head >= PROBE_QUEUE_SIZE ||
	    (wait->has_recipe && queue->budget_ns < 0))
		return 0;
	wait->access.serial = queue->tail;
	probe_enqueue(queue, (struct queued_line){ .line = wait->address / CACHE_LINE,
						   .is_of_hot_site = wait->has_recipe,
						   .context = wait->context });
	wait->access.flags |= ACCESS_QUEUED;
	return 0;
}
