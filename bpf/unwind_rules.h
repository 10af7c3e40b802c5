/* From an offset in a file to its unwind rule, through the pool that the daemon fills. */
#pragma once

#include "bpf/state.h"

/* A walk finds only one missing page, so these are answered at once. Others wait for the tick. */
#define URGENT_MISSES_A_TICK 32

__u32 misses_tick;
__u32 misses_in_tick;

static __always_inline void unwind_report_miss(__u64 table, __u64 offset)
{
	struct miss_record *record = bpf_ringbuf_reserve(&collector_ring, sizeof(*record), 0);

	if (!record)
		return;
	if (misses_tick != control.tick)
		misses_in_tick = 0;
	misses_tick = control.tick;
	record->head.type = RECORD_UNWIND_MISS;
	record->head.size = sizeof(*record);
	record->head.epoch = control.epoch;
	record->head.id = table;
	record->page = offset >> UNWIND_PAGE_BITS;
	bpf_ringbuf_submit(record, misses_in_tick++ < URGENT_MISSES_A_TICK ? BPF_RB_FORCE_WAKEUP
									   : BPF_RB_NO_WAKEUP);
}

/*
 * Copies out the rule for an offset in a table. Returns false, with a rule that cuts the stack, if
 * that part of the table is not loaded yet. That answer must not be remembered; any other holds
 * until `control.unwind_stores` changes.
 */
__noinline int user_stack_find_rule(__u64 table, __u64 offset, struct unwind_rule *rule)
{
	__u32 zero = 0;
	const __u32 *words = bpf_map_lookup_elem(&unwind_pool, &zero);
	__u64 index;

	if (!settings.stacks || !words || !rule)
		return false;
	index = table ? unwind_find(words, settings.unwind_mask, table, offset)
		      : UNWIND_FOUND_MISSING;
	barrier_var(index);
	if (index != UNWIND_FOUND_MISSING) {
		*rule = *(const struct unwind_rule *)&words[index & settings.unwind_mask];
		return true;
	}
	*rule = (struct unwind_rule){ .kind = UNWIND_OPAQUE };
	if (table)
		unwind_report_miss(table, offset);
	return false;
}
