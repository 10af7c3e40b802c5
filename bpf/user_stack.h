/* Steps through the sampled process's frames, by each file's unwind table where it has a rule. */
#pragma once

#include "bpf/mapping.h"
#include "bpf/unwind_rules.h"

#define LOWEST_CODE 4096

static __always_inline bool unwind_read(struct unwind_state *state, __u64 address, void *out,
					__u32 size)
{
	return !bpf_probe_read_user(out, size, (void *)address);
}

/* Unlike mapping_find(), this announces nothing: the address may be any word from the stack. */
__noinline int user_stack_classify(__u64 address)
{
	struct scratch *scratch = scratch_get();
	struct unwind_rule rule = { 0 };
	struct file_state *file;

	if (!settings.stacks || !scratch || address < LOWEST_CODE || address >> 56 ||
	    !(mapping_from_cache(scratch, address) || mapping_read(scratch, address)))
		return UNWIND_NOT_CODE;
	if (scratch->mapping.file == PLACE_ANONYMOUS)
		return UNWIND_JIT_CODE;
	file = bpf_map_lookup_elem(&files, &scratch->mapping.file);
	if (!file || !user_stack_find_rule(file->table, address - scratch->mapping.bias, &rule))
		/* most code is; if not, the stack is only cut short */
		return UNWIND_DESCRIBED_CODE;
	return rule.kind == UNWIND_NONE || rule.kind == UNWIND_STUB ? UNWIND_FILE_CODE
								    : UNWIND_DESCRIBED_CODE;
}

static __always_inline enum unwind_code unwind_classify(struct unwind_state *state, __u64 address)
{
	return user_stack_classify(address);
}

__noinline int user_stack_is_ordinary(__u64 address)
{
	struct scratch *scratch = scratch_get();
	struct vm_area_struct *vma;

	if (!settings.stacks || !scratch)
		return false;
	if (address >= scratch->walk.ordinary_start && address < scratch->walk.ordinary_end)
		return true;
	vma = vma_find(address);
	if (!vma || BPF_CORE_READ(vma, vm_flags) & (VM_IO | VM_PFNMAP))
		return false;
	scratch->walk.ordinary_start = BPF_CORE_READ(vma, vm_start);
	scratch->walk.ordinary_end = BPF_CORE_READ(vma, vm_end);
	return true;
}

static __always_inline bool unwind_is_ordinary(struct unwind_state *state, __u64 address)
{
	return user_stack_is_ordinary(address);
}

__noinline int user_stack_guess(struct unwind_state *state)
{
	if (!settings.stacks || !state)
		return UNWIND_CUT;
	return unwind_guess(state, THIS_MACHINE);
}

__noinline __u64 user_stack_call_before(struct unwind_state *state, __u64 pc)
{
	if (!settings.stacks || !state)
		return UNWIND_NO_CALL;
	return unwind_call_before(state, THIS_MACHINE, pc);
}

__noinline int user_stack_follow(struct user_walk *walk)
{
	if (!settings.stacks || !walk)
		return UNWIND_CUT;
	return unwind_step(&walk->state, THIS_MACHINE, &walk->rule);
}

/* Takes the registers that the thread left user mode with. */
__noinline int user_stack_start(struct user_walk *walk)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const void *saved = (void *)bpf_task_pt_regs(task);
	struct mm_struct *mm = task->mm;

	if (!settings.stacks || !walk || !mm)
		return 0;
#ifdef __TARGET_ARCH_arm64
	if (bpf_probe_read_kernel(walk->state.registers, sizeof(walk->state.registers), saved))
		return 0;
#else
	struct registers r = { 0 };

	if (bpf_probe_read_kernel(&r, sizeof(r), saved))
		return 0;

	const __u64 ordered[] = { r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.di,
				  r.si, r.fp, r.bx,  r.dx,  r.ax,  r.cx,  r.sp,	 r.ip };

	__builtin_memcpy(walk->state.registers, ordered, sizeof(ordered));
#endif
	unwind_start(&walk->state, THIS_MACHINE, mm->start_stack);
	walk->mapping.end = 0;
	walk->rule_address = 0;
	walk->ordinary_end = 0;
	return 1;
}

/* The place of the walk's current frame. */
static __always_inline struct place user_stack_place(struct scratch *scratch)
{
	struct user_walk *walk = &scratch->walk;
	__u64 address = unwind_address(&walk->state);

	if (address < walk->mapping.start || address >= walk->mapping.end) {
		if (!mapping_find(address))
			return (struct place){ PLACE_UNKNOWN, 0 };
		walk->mapping = scratch->mapping;
	}
	return (struct place){ walk->mapping.file, address - walk->mapping.bias };
}

/* Moves on to the caller of the frame whose place was last asked for. */
static __always_inline enum unwind_result user_stack_step(struct user_walk *walk)
{
	__u64 address = unwind_address(&walk->state);

	if (walk->mapping.file == PLACE_ANONYMOUS)
		return user_stack_guess(&walk->state);
	/* Until a rule is loaded, there is no knowing whether the code uses frame pointers. */
	if (address != walk->rule_address &&
	    !user_stack_find_rule(walk->mapping.table, address - walk->mapping.bias, &walk->rule))
		return UNWIND_CUT;
	walk->rule_address = address;
	return walk->rule.kind == UNWIND_NONE ? user_stack_guess(&walk->state)
					      : user_stack_follow(walk);
}
