/* Whether a sample counts, and how much of its event it stands for. */
#pragma once

#include "bpf/state.h"

#include "bpf/shared/ibs.h" /* needs the kernel's types */

static __always_inline __u64 count_of(struct perf_event *event)
{
	__u64 count = 0;

	bpf_core_read(&count, sizeof(count), &event->count);
	return count;
}

static __always_inline __u64 weigh_by_count(struct perf_event *event, struct event_totals *total)
{
	__u64 count = count_of(event);
	/* A reopened event counts from zero. */
	__u64 advance = count >= total->last_count ? count - total->last_count : count;

	total->last_count = count;
	return advance;
}

/*
 * The context holds the period that a timer was opened with. A new one restarts the timer, which
 * throws away half of the old period on average.
 */
static __always_inline __u64 weigh_timer(struct bpf_perf_event_data *context,
					 struct event_totals *total)
{
	__u64 before = total->last_period, retimings = control.retimings;
	struct perf_event *event;

	if (usually(retimings == total->retimings && before))
		return before;
	event = event_of(context);
	total->retimings = retimings;
	total->last_period = BPF_CORE_READ(event, attr.sample_period);
	return total->last_period + (total->last_period != before ? before / 2 : 0);
}

static __always_inline __u64 weigh(struct bpf_perf_event_data *context, struct event_totals *total,
				   __u8 flags)
{
	if (usually(flags & EVENT_VARIED))
		return weigh_timer(context, total);
	if (flags & EVENT_WEIGHED_BY_COUNT)
		return weigh_by_count(event_of(context), total);
	if (flags & EVENT_OF_HARDWARE) {
		total->kernel_event = (__u64)event_of(context);
		total->last_period = context->sample_period;
	}
	return context->sample_period;
}

/*
 * A counter can overflow, in an NMI, while this program handles another event's sample, and the
 * kernel then skips BPF for it. The profiler caused those events itself, so they are added to
 * `periods` in order not to show as lost. A counter's count changes only when it overflows or is
 * read: call this before the sample and again after it.
 */
__noinline int own_overflows_note(int is_after)
{
	for (__u32 i = 0; i < MAX_EVENTS && i < settings.hardware_events; i++) {
		__u32 event = i;
		struct event_totals *total = bpf_map_lookup_elem(&totals, &event);
		__u64 count, overflows;

		if (!total || !total->kernel_event || !total->last_period)
			continue;
		count = count_of((void *)total->kernel_event);
		overflows =
			(count - total->last_count + total->last_period / 2) / total->last_period;
		if (is_after && count > total->last_count)
			total->periods += (overflows ?: 1) * total->last_period;
		total->last_count = count;
	}
	return 0;
}

#if defined(__TARGET_ARCH_x86)
#define PF_VCPU 1

/* `registers` is the address of a union ibs_registers. */
__noinline int ibs_sample_matches(__u32 filter, __u64 registers)
{
	union ibs_registers copy = { 0 };

	/* IBS cannot exclude guests, and a guest's address would be named as the host's. */
	if (BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), flags) & PF_VCPU)
		return false;
	return !bpf_probe_read_kernel(&copy, sizeof(copy), (void *)registers) &&
	       ibs_matches(filter, &copy);
}

/* IBS samples every kind of op. Returns whether this sample is of the event asked for. */
static __always_inline bool ibs_wants(struct bpf_perf_event_data *context, __u32 filter)
{
	struct bpf_perf_event_data_kern *kernel = (void *)context;

	return usually(!filter) ||
	       ibs_sample_matches(filter, (__u64)BPF_CORE_READ(kernel, data, raw, frag.data) +
						  IBS_REGISTERS_OFFSET);
}
#else
#define ibs_wants(context, filter) true
#endif
