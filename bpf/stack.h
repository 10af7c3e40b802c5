/* The callers of the sampled instruction: the kernel's frames, then the process's. */
#pragma once

#include "bpf/kernel_name.h"
#include "bpf/user_stack.h"

#define KERNEL_FRAMES_MARK ((__u64)-128) /* PERF_CONTEXT_KERNEL */

/* Returns whether there was room. */
__noinline int stack_push(__u64 file, __u64 offset)
{
	struct scratch *scratch = scratch_get();
	__u64 depth;

	if (!scratch)
		return 0;
	depth = scratch->depth;
	barrier_var(depth);
	if (depth >= MAX_FRAMES)
		return 0;
	scratch->stack.callers[depth] = (struct place){ file, offset };
	scratch->stack.head.id = id_mix(id_mix(scratch->stack.head.id, file), offset);
	scratch->depth = depth + 1;
	return 1;
}

static __always_inline bool stack_push_user(struct scratch *scratch, __u64 address)
{
	struct place place = mapping_locate(scratch, address);

	return place.file != PLACE_UNKNOWN && stack_push(place.file, place.offset);
}

static long stack_step_kernel(__u32 index, void *unused)
{
	struct scratch *scratch = scratch_get();
	__u64 at = index;

	barrier_var(at);
	if (!scratch || at >= MAX_KERNEL_FRAMES)
		return 1;
	/* The first entry is the sampled instruction itself; for a precise event, the second. */
	if (!at && scratch->kernel_stack[0] == KERNEL_FRAMES_MARK)
		return 0;
	return loop_ends_if(
		!stack_push(PLACE_KERNEL, kernel_name_id(scratch->kernel_stack[at + 1] - 1)));
}

static long stack_step_user(__u32 index, void *unused)
{
	struct scratch *scratch = scratch_get();
	enum unwind_result result;
	struct place place;

	if (!scratch)
		return 1;
	place = user_stack_place(scratch);
	if (place.file == PLACE_UNKNOWN)
		return 1;
	if ((index || !scratch->walk.starts_at_leaf) && !stack_push(place.file, place.offset))
		return 1;
	result = scratch->is_32_bit ? UNWIND_CUT : user_stack_step(&scratch->walk);
	scratch->stack.truncated = result != UNWIND_WHOLE;
	return loop_ends_if(result != UNWIND_STEPPED);
}

static __always_inline void stack_begin(struct scratch *scratch)
{
	scratch->depth = 0;
	scratch->stack.head.id = settings.seed;
	scratch->stack.truncated = true;
}

/* Returns whether the kernel's frames are all there. */
static __always_inline bool stack_walk_kernel(struct bpf_perf_event_data *context,
					      struct scratch *scratch)
{
	long size = bpf_get_stack(context, scratch->kernel_stack, sizeof(scratch->kernel_stack), 0);

	if (size <= 0)
		return false;
	if (settings.kernel_text)
		bpf_loop(size / sizeof(__u64) - 1, stack_step_kernel, NULL, 0);
	return size < (long)sizeof(scratch->kernel_stack);
}

static __always_inline void stack_walk_user(struct scratch *scratch, struct task_struct *task,
					    bool in_kernel)
{
	__u32 stores = control.unwind_stores;

	/* During an exec, the old program's registers may be seen with the new one's mappings. */
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) || !user_stack_start(&scratch->walk))
		return;
	scratch->walk.starts_at_leaf = !in_kernel;
	bpf_loop(MAX_FRAMES + 1, stack_step_user, NULL, 0);
	/* A table may have been replaced while it was being read. */
	if (stores != control.unwind_stores)
		stack_begin(scratch);
}

/* The id of the stack that has been pushed; 0 if it could not be announced. */
static __always_inline __u64 stack_finish(struct scratch *scratch)
{
	struct stack_record *stack = &scratch->stack;
	__u64 id, depth;

	mapping_announce(scratch);

	id = id_mix(stack->head.id, stack->truncated) | 1;
	depth = scratch->depth;
	barrier_var(depth);
	if (announce_find(id))
		return id;
	if (depth <= MAX_FRAMES &&
	    announce(&stack->head, RECORD_STACK, id,
		     offsetof(struct stack_record, callers) + depth * sizeof(struct place)))
		return id;
	return 0;
}

static __always_inline __u64 stack_identify(struct bpf_perf_event_data *context,
					    struct scratch *scratch, struct task_struct *task,
					    bool in_kernel)
{
	stack_begin(scratch);
	if (!in_kernel || stack_walk_kernel(context, scratch)) {
		if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
			scratch->stack.truncated = false;
		else
			stack_walk_user(scratch, task, in_kernel);
	}
	return stack_finish(scratch);
}
