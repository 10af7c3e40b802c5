/* From an offset in a file to its unwind rule, through the pool that the daemon fills. */
#pragma once

#include "bpf/state.h"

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
	if (!table) {
		*rule = (struct unwind_rule){ .kind = UNWIND_OPAQUE };
		return false;
	}
	/* Word 0, which stands for no rule, is all zeros. */
	index = unwind_find(words, settings.unwind_mask, table, offset);
	barrier_var(index);
	*rule = *(const struct unwind_rule *)&words[index & settings.unwind_mask];
	return true;
}
