/* Callers from an Intel CPU's branch records, when those are set to keep the call stack. */
#pragma once

#include "bpf/stack.h"

static long branches_step(__u32 index, void *unused)
{
	struct scratch *scratch = scratch_get();
	__u64 at = index;

	barrier_var(at);
	return loop_ends_if(!scratch || at >= MAX_BRANCHES ||
			    !stack_push_user(scratch, scratch->branches[at].from));
}

static __always_inline __u64 branches_identify(struct bpf_perf_event_data *context,
					       struct scratch *scratch)
{
	long size =
		bpf_read_branch_records(context, scratch->branches, sizeof(scratch->branches), 0);
	__u32 count = size > 0 ? (__u64)size / sizeof(struct branch) : 0;

	stack_begin(scratch);
	/* The oldest calls drop out unnoticed, so such a stack is never known to be whole. */
	bpf_loop(count, branches_step, NULL, 0);
	return stack_finish(scratch);
}
