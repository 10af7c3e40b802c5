/*
 * The unwind table of one object: for each file offset, how to get from a frame to its caller.
 * Compiles for BPF and for the host. A table is an array of 32-bit words:
 *
 *   header  struct unwind_header
 *   pages   page_count + 1 words: the index of the first row of each 1 KB page of the file
 *   rows    a word each, in order: the offset in the page where a rule starts, and the rule's index
 *   rules   the distinct rules, of which even a large program has only a few thousand
 *
 * A rule holds until the next row, even in a later page. Indexes count words from the header.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "bpf/shared/machine.h"

#define UNWIND_INLINE static inline __attribute__((always_inline, unused))

#define UNWIND_PAGE_BITS 10
#define UNWIND_INDEX_BITS (32 - UNWIND_PAGE_BITS)
#define UNWIND_INDEX_MASK ((1U << UNWIND_INDEX_BITS) - 1)
#define UNWIND_WORDS(type) ((__u32)(sizeof(type) / sizeof(__u32)))

/* Registers are numbered as they lie in the kernel's signal context, so one read restores them. */
enum {
	UNWIND_X86_BP = 10,
	UNWIND_X86_BX = 11,
	UNWIND_X86_SP = 15,
	UNWIND_X86_PC = 16,
	UNWIND_ARM_X19 = 19,
	UNWIND_ARM_FP = 29,
	UNWIND_ARM_LR = 30,
	UNWIND_ARM_SP = 31,
	UNWIND_ARM_PC = 32,
};

/*
 * The callee-saved registers that are followed up the stack, because frames are based on them:
 * the frame pointer, and rbx or x19, which the dynamic linker and realigning code use.
 */
enum {
	UNWIND_KEPT_FP,
	UNWIND_KEPT_BASE,
	UNWIND_KEPT_COUNT,
};

UNWIND_INLINE __u32 unwind_sp_number(enum machine machine)
{
	return machine == MACHINE_ARM64 ? UNWIND_ARM_SP : UNWIND_X86_SP;
}

UNWIND_INLINE __u32 unwind_kept_number(enum machine machine, int kept)
{
	if (machine == MACHINE_ARM64)
		return kept == UNWIND_KEPT_FP ? UNWIND_ARM_FP : UNWIND_ARM_X19;
	return kept == UNWIND_KEPT_FP ? UNWIND_X86_BP : UNWIND_X86_BX;
}

/* The CFA, or canonical frame address, is the caller's stack pointer. */
enum unwind_kind {
	UNWIND_NONE, /* nothing describes this code */
	UNWIND_FRAME, /* CFA = register + offset */
	UNWIND_INDIRECT, /* CFA = *(register + offset) + extra: a realigned stack */
	UNWIND_STUB, /* as FRAME, in a PLT; 8 more once pc % 16 reaches `extra`, if that is not 0 */
	UNWIND_SIGNAL, /* the kernel's signal frame is at the stack pointer */
	UNWIND_OUTERMOST, /* has no caller */
	UNWIND_OPAQUE, /* described in a way that these rules cannot express */
};

/* Where the caller's value of a register is. */
enum unwind_place {
	UNWIND_UNCHANGED,
	UNWIND_AT_CFA, /* in memory, at an offset from the CFA */
	UNWIND_AT_FP, /* in memory, at an offset from the frame pointer */
	UNWIND_IN_REGISTER, /* the offset is a register's number; only for the return address */
	UNWIND_LOST,
};

struct unwind_rule {
	__u8 kind;
	__u8 cfa_register;
	__u8 return_place;
	__u8 unused;
	__u8 kept_place[UNWIND_KEPT_COUNT];
	__s16 extra;
	__s32 cfa_offset;
	__s32 return_offset;
	__s32 kept_offset[UNWIND_KEPT_COUNT];
};

struct unwind_header {
	__u32 first_page;
	__u32 page_count;
};

/*
 * Hides a value from the compiler. BPF has no conditional move, so it would turn the arithmetic
 * below back into branches, each of which doubles the verifier's work.
 */
#define UNWIND_OPAQUE_VALUE(value) __asm__ volatile("" : "+r"(value))

/*
 * The index in `words` of the rule for a file offset in the table that starts at `table`, or 0 if
 * the offset is outside it. Every index is cut down by `mask`, which is all that the verifier
 * needs.
 */
UNWIND_INLINE __u32 unwind_find(const __u32 *words, __u64 mask, __u64 table, __u64 offset)
{
	__u64 page = (offset >> UNWIND_PAGE_BITS) - words[table & mask];

	if (page >= words[(table + 1) & mask])
		return 0;
	page += table + UNWIND_WORDS(struct unwind_header);

	/* Start at the row before the page's first, since its rule continues into the page. */
	__u64 row = table + words[page & mask] - 1;
	__u64 count = table + words[(page + 1) & mask] - row;
	__u64 above = ((offset & ((1 << UNWIND_PAGE_BITS) - 1)) + 1) << UNWIND_INDEX_BITS;

	for (int step = 0; step <= UNWIND_PAGE_BITS && count > 1; step++) {
		__u64 half = count / 2;
		__s64 below = words[(row + half) & mask] - above;

		UNWIND_OPAQUE_VALUE(below);
		below >>= 63;
		UNWIND_OPAQUE_VALUE(below);
		row += half & below;
		count -= half;
	}
	return (table + (words[row & mask] & UNWIND_INDEX_MASK)) & mask;
}
