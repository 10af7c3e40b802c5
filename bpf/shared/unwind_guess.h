/*
 * The step for code that no table describes, such as a JIT's; part of unwind.h. It follows the
 * frame pointer. But in a function that has made no frame, that register leads to the frame of one
 * further out, and a caller would be skipped. So a guess is checked against the call that must have
 * made it, and the stack is cut where there is doubt.
 */
#pragma once

#define UNWIND_NO_CALL 0
#define UNWIND_INDIRECT_CALL 1

/* No frame is believed to be larger, and no function with no frame longer. */
#define UNWIND_MAX_FRAME (1 << 20)
#define UNWIND_MAX_FRAMELESS 4096
#define UNWIND_MAX_SEARCHED_WORDS 32
#define UNWIND_SMALLEST_PAGE 4096

/* `code` is the eight bytes before `pc`. An indirect call is ff /2, in one of five lengths. */
UNWIND_INLINE __u64 unwind_x86_call(__u64 code, __u64 pc)
{
#define STARTS(length, bytes, mask) (((code >> (64 - 8 * (length))) & (mask)) == (bytes))
	if (STARTS(5, 0xe8, 0xff))
		return pc + (__s32)(code >> 32);
	if (STARTS(2, 0xd0ff, 0xf8ff) || STARTS(2, 0x10ff, 0xf8ff) || STARTS(3, 0x50ff, 0xf8ff) ||
	    STARTS(3, 0x14ff, 0xffff) || STARTS(4, 0x54ff, 0xffff) || STARTS(6, 0x90ff, 0xf8ff) ||
	    STARTS(6, 0x15ff, 0xffff) || STARTS(7, 0x14ff, 0x7fff))
		return UNWIND_INDIRECT_CALL;
	return UNWIND_NO_CALL;
#undef STARTS
}

/* bl, or blr with or without authentication. */
UNWIND_INLINE __u64 unwind_arm_call(__u32 instruction, __u64 pc)
{
	if (instruction >> 26 == 0x25)
		return pc - 4 + ((__s32)(instruction << 6) >> 4);
	return (instruction & 0xfefff000) == 0xd63f0000 ? UNWIND_INDIRECT_CALL : UNWIND_NO_CALL;
}

/* The target of the call that returns to `pc`, which is in code, or one of the two values above. */
UNWIND_INLINE __u64 unwind_call_in_code(struct unwind_state *state, enum machine machine, __u64 pc)
{
	__u64 code = 0;

	if ((pc % UNWIND_SMALLEST_PAGE < sizeof(code) &&
	     !unwind_is_ordinary(state, pc - sizeof(code))) ||
	    !unwind_read(state, pc - sizeof(code), &code, sizeof(code)))
		return UNWIND_NO_CALL;
	return machine == MACHINE_ARM64 ? unwind_arm_call(code >> 32, pc)
					: unwind_x86_call(code, pc);
}

/* The same for any word, which might point at a device. */
UNWIND_INLINE __u64 unwind_call_before(struct unwind_state *state, enum machine machine, __u64 pc)
{
	if (unwind_classify(state, pc) == UNWIND_NOT_CODE)
		return UNWIND_NO_CALL;
	return unwind_call_in_code(state, machine, pc);
}

/* The return address in the frame record at `fp`. The register may hold any pointer at all. */
UNWIND_INLINE bool unwind_read_record(struct unwind_state *state, __u64 fp, __u64 *pc)
{
	return fp % 8 == 0 && unwind_is_ordinary(state, fp + 8) &&
	       unwind_read(state, fp + 8, pc, sizeof(*pc));
}

/* musl's and Go's signal trampolines have no rule, nor has the one in arm64's vDSO. */
UNWIND_INLINE bool unwind_at_sigreturn(struct unwind_state *state, enum machine machine)
{
	__u64 code = 0;

	if (!unwind_read(state, state->pc, &code, sizeof(code)))
		return false;
	if (machine == MACHINE_ARM64)
		return code == 0xd4000001d2801168; /* mov x8, #139; svc #0 */
	/* mov $15, %rax (or %eax); syscall */
	return code == 0x0f0000000fc0c748 || code << 8 == 0x050f0000000fb800;
}

/* A possible return address, and the call before it. */
struct unwind_lead {
	__u64 pc;
	__u64 call;
};

/*
 * Whether described code called undescribed code from below the record at `fp`. The record is then
 * that caller's own. A stale word can make this true, which only costs the frames further out.
 */
UNWIND_INLINE bool unwind_skips_a_caller(struct unwind_state *state, enum machine machine, __u64 fp)
{
	for (__u64 i = 0; i < UNWIND_MAX_SEARCHED_WORDS && state->sp + i * 8 < fp; i++) {
		__u64 word = 0;

		unwind_read(state, state->sp + i * 8, &word, sizeof(word));
		word &= state->address_mask;
		if (unwind_classify(state, word) != UNWIND_DESCRIBED_CODE)
			continue;

		__u64 call = unwind_call_in_code(state, machine, word);

		if (call && unwind_classify(state, call) != UNWIND_DESCRIBED_CODE)
			return true;
	}
	return false;
}

/* What the frame pointer leads to, if that can be the frame of undescribed code. */
UNWIND_INLINE struct unwind_lead unwind_record(struct unwind_state *state, enum machine machine,
					       __u64 fp)
{
	struct unwind_lead none = { 0, UNWIND_NO_CALL };
	struct unwind_lead lead = none;

	if (fp - state->sp > UNWIND_MAX_FRAME || !unwind_read_record(state, fp, &lead.pc))
		return none;
	lead.pc &= state->address_mask;

	enum unwind_code caller = unwind_classify(state, lead.pc);

	if (caller == UNWIND_NOT_CODE)
		return none;
	lead.call = unwind_call_in_code(state, machine, lead.pc);
	if (lead.call > UNWIND_INDIRECT_CALL)
		return unwind_classify(state, lead.call) == UNWIND_DESCRIBED_CODE ? none : lead;
	/* The JVM's interpreter pushes a return address and jumps. */
	if (caller == UNWIND_JIT_CODE)
		lead.call = UNWIND_INDIRECT_CALL;
	if (caller == UNWIND_DESCRIBED_CODE && unwind_skips_a_caller(state, machine, fp))
		return none;
	return lead;
}

/* Where an interrupted function would return to if it had made no frame. */
UNWIND_INLINE struct unwind_lead unwind_rival(struct unwind_state *state, enum machine machine,
					      __u64 fp, __u64 *sp)
{
	struct unwind_lead lead = { 0, UNWIND_NO_CALL };

	*sp = state->sp;
	if (machine == MACHINE_ARM64) {
		lead.pc = state->registers[UNWIND_ARM_LR] & state->address_mask;
	} else {
		unwind_read(state, *sp, &lead.pc, sizeof(lead.pc));
		*sp += 8;
		/* Between `push %rbp` and `mov %rsp, %rbp`. */
		if (lead.pc == fp) {
			unwind_read(state, *sp, &lead.pc, sizeof(lead.pc));
			*sp += 8;
		}
	}
	lead.call = unwind_call_before(state, machine, lead.pc);
	return lead;
}

/*
 * Whether the call of `lead` entered the function at `pc`, as far as the call of `other` tells: a
 * function starts at the nearest entry below. It takes two direct calls to say.
 */
UNWIND_INLINE bool unwind_is_nearer(struct unwind_lead lead, struct unwind_lead other, __u64 pc)
{
	return lead.call > UNWIND_INDIRECT_CALL && other.call != UNWIND_INDIRECT_CALL &&
	       lead.call <= pc && pc - lead.call < pc - other.call;
}

UNWIND_INLINE enum unwind_result unwind_guessed(struct unwind_state *state, enum machine machine,
						__u64 pc, __u64 sp)
{
	state->pc = pc;
	state->sp = sp;
	state->interrupted = false;
	state->sp_vague = machine == MACHINE_ARM64;
	state->kept[UNWIND_KEPT_BASE].lost = true;
	return UNWIND_STEPPED;
}

/* Moves to the caller that the record at `fp` names. */
UNWIND_INLINE enum unwind_result unwind_by_record(struct unwind_state *state, enum machine machine,
						  __u64 fp, __u64 pc)
{
	state->kept[UNWIND_KEPT_FP] = (struct unwind_kept){ .word = fp, .in_memory = true };
	return unwind_guessed(state, machine, pc, fp + 16);
}

/*
 * A call of the function's own would have left the link register pointing into it. So if that
 * points at described code, it has made none, as in arm64's vDSO, and the register is right.
 */
UNWIND_INLINE enum unwind_result unwind_by_link(struct unwind_state *state, __u64 fp, __u64 link)
{
	__u64 saved = 0;

	unwind_read_record(state, fp, &saved);
	if ((saved & state->address_mask) == link)
		return unwind_by_record(state, MACHINE_ARM64, fp, link);
	return unwind_guessed(state, MACHINE_ARM64, link, state->sp);
}

UNWIND_INLINE enum unwind_result unwind_guess(struct unwind_state *state, enum machine machine)
{
	struct unwind_lead rival = { 0, UNWIND_NO_CALL };
	__u64 rival_sp = 0;
	__u64 fp = 0;

	/* The dynamic linker's entry point has no rule, but nothing can lie above it. */
	if (state->sp == state->stack_start && !state->sp_vague)
		return UNWIND_WHOLE;
	if (unwind_at_sigreturn(state, machine))
		return unwind_signal(state, machine);
	if (!unwind_kept_value(state, UNWIND_KEPT_FP, &fp))
		return UNWIND_CUT;
	if (state->interrupted)
		rival = unwind_rival(state, machine, fp, &rival_sp);
	if (machine == MACHINE_ARM64 && rival.call &&
	    unwind_classify(state, rival.pc) == UNWIND_DESCRIBED_CODE)
		return unwind_by_link(state, fp, rival.pc);

	struct unwind_lead record = unwind_record(state, machine, fp);

	/* On arm64 the two agree from the end of the prologue to the first call. */
	if (rival.call && !(machine == MACHINE_ARM64 && rival.pc == record.pc)) {
		if (unwind_is_nearer(rival, record, state->pc) &&
		    state->pc - rival.call < UNWIND_MAX_FRAMELESS &&
		    /* A link register that the function's own call left points into it. */
		    rival.pc - rival.call > state->pc - rival.call)
			return unwind_guessed(state, machine, rival.pc, rival_sp);
		if (!unwind_is_nearer(record, rival, state->pc))
			return UNWIND_CUT;
	}
	return record.call ? unwind_by_record(state, machine, fp, record.pc) : UNWIND_CUT;
}
