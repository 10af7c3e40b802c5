/*
 * How to work out, from a sample's registers, the address that the sampled instruction has just
 * used. The inspector writes recipes and BPF follows them. Compiles for BPF and for the host.
 */
#pragma once

#include <linux/types.h>

#define CACHE_LINE 64
#define CACHE_LINE_SHIFT 6

/* A register is a word's index in the kernel's struct pt_regs. */
#define RECIPE_REGISTERS 32
#define RECIPE_NO_REGISTER 0xff
#define RECIPE_STEPS 12

/* Each step changes a running value, which starts at 0, by its operand. */
enum recipe_op {
	RECIPE_ADD,
	RECIPE_SUBTRACT,
	RECIPE_AND,
	RECIPE_OR,
	RECIPE_XOR,
	RECIPE_MULTIPLY,
	RECIPE_SHIFT_LEFT,
	RECIPE_SHIFT_RIGHT,
	RECIPE_REMAINDER,
	RECIPE_SIGN_EXTEND, /* from 32 bits; no operand */
	RECIPE_SCRAMBLE, /* keeps distinct values distinct and fills every bit; no operand */
	RECIPE_GUESS, /* a random value; no operand */
	RECIPE_READ_STACK, /* the word at the operand, which must be near the stack pointer */
	RECIPE_OPS,
};

/* The operand is (register << shift) + constant. */
struct recipe_step {
	__s64 constant;
	__u8 op;
	__u8 reg;
	__u8 shift;
	__u8 unused[5];
};

/* What the code around an access shows of the order of its addresses. */
enum access_pattern {
	PATTERN_UNKNOWN,
	PATTERN_STRIDED, /* a loop that takes several steps to cross a cache line */
	PATTERN_BULK, /* a loop that asks for lines faster than any memory delivers them */
	PATTERN_INDIRECT, /* the recipe gives a substitute for the address, in no useful order */
	PATTERNS,
};

/* The part of a recipe that the verdict needs too. */
struct access_shape {
	__u8 pattern;
	__s8 start; /* of the instruction, in bytes from the sampled address */
	__s8 stride; /* bytes an iteration, if PATTERN_STRIDED */
	__u8 counted; /* the recipe can tell when a PATTERN_STRIDED loop is about to end */
};

struct recipe {
	struct access_shape shape;
	__u8 step_count; /* 0: no access here could wait on memory */
	__u8 width; /* bytes accessed */
	__u8 counter; /* the register that runs towards `limit`, if the loop is counted */
	__u8 unused;
	__u64 last_stretch; /* a counter nearer to its limit than this is about to end */
	struct recipe_step limit;
	struct recipe_step steps[RECIPE_STEPS];
};

static inline __u64 scramble(__u64 value)
{
	value = (value ^ value >> 32) * 0x9e3779b97f4a7c15;
	value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
	return value ^ value >> 32;
}

#define SITE_WINDOW_REACH 128
#define SITE_WINDOW_SIZE (2 * SITE_WINDOW_REACH)

/* The code around a site: a hot instruction that mem-wait watches, at bytes[SITE_WINDOW_REACH]. */
struct site_window {
	__u16 before; /* bytes that could be read on each side */
	__u16 after;
	__u8 bytes[SITE_WINDOW_SIZE];
};
