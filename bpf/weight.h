/* How much of its event a sample stands for. */
#pragma once

#include "bpf/state.h"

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
static __always_inline __u64 weigh_timer(struct perf_event *event, struct event_totals *total)
{
	__u64 period = BPF_CORE_READ(event, attr.sample_period);
	__u64 thrown_away = period != total->last_period ? total->last_period / 2 : 0;

	total->last_period = period;
	return period + thrown_away;
}

static __always_inline __u64 weigh(struct bpf_perf_event_data *context, struct event_totals *total,
				   __u8 flags)
{
	if (flags & EVENT_WEIGHED_BY_COUNT)
		return weigh_by_count(event_of(context), total);
	if (flags & EVENT_VARIED)
		return weigh_timer(event_of(context), total);
	if (flags & EVENT_OF_HARDWARE) {
		total->kernel_event = (__u64)event_of(context);
		total->last_period = context->sample_period;
	}
	return context->sample_period;
}

/*
 * A counter can overflow, in an NMI, while another event's sample is being taken, and the kernel
 * then skips BPF. Those misses are the profiler's own, so they must not show as lost. A counter's
 * count moves only when it overflows or is read: call this before the sample and again after it.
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
