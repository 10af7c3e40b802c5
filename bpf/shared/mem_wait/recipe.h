/*
 * How to work out, from a sample's registers, the address that the sampled instruction has just
 * used. The inspector writes recipes and BPF follows them. Compiles for BPF and for the host.
 */
#pragma once

#include <linux/types.h>

#define CACHE_LINE 64
#define SMALLEST_PAGE 4096

/* A register is a word's index in the kernel's struct pt_regs. */
#define RECIPE_REGISTERS 32
#define RECIPE_NO_REGISTER 0xff
#define RECIPE_STEPS 12
#define X86_FRAME_POINTER 4
#define X86_INSTRUCTION_POINTER 16
#define X86_STACK_POINTER 19

/* From the number that an x86 instruction's encoding gives a register. */
static inline __u8 x86_encoded_register(__u32 number)
{
	number &= 15;
	if (number == 4)
		return X86_STACK_POINTER;
	return 0x01236789ed405cbaULL >> 4 * number & 15;
}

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
	RECIPE_GUESS, /* a random value; no operand */
	RECIPE_MAYBE, /* the value or 0, at random; no operand */
	RECIPE_READ, /* the `width` bytes at the value plus the operand */
	RECIPE_OPS,
};

/* The operand is (register << shift) + constant. */
struct recipe_step {
	__s64 constant;
	__u8 op;
	__u8 reg;
	__u8 shift;
	__u8 width;
	__u8 unused[4];
};

enum access_trait {
	ACCESS_WRITES = 1 << 0,
	ACCESS_ATOMIC = 1 << 1,
	ACCESS_SUBSTITUTE = 1 << 2, /* its address is lost, so the recipe gives a likely one */
	ACCESS_ROAMS = 1 << 3, /* it is in a loop that changes the address each time round */
	ACCESS_DEPENDENT = 1 << 4, /* that address comes from what the last round loaded */
	ACCESS_INDEPENDENT = 1 << 5,
};

/* What the code shows of an access. */
struct access_shape {
	__s8 start; /* of the instruction, in bytes from the sampled address */
	__u8 width; /* bytes accessed */
	__u8 traits;
	__u8 loop_length; /* instructions in the loop around it; 0 if there is none */
};

struct recipe {
	struct access_shape shape;
	__u8 step_count; /* 0: no access here could wait on memory */
	__u8 counter; /* the register that runs towards `limit` */
	__u8 unused[2];
	struct recipe_step stride; /* its operand is the bytes from one round to the next, or 0 */
	struct recipe_step count_by; /* the same for the counter; 0 if the loop has none */
	struct recipe_step limit;
	struct recipe_step steps[RECIPE_STEPS];
};

#define SITE_WINDOW_REACH 128
#define SITE_WINDOW_SIZE (2 * SITE_WINDOW_REACH)

/* The code around a site: a hot instruction that mem-wait watches, at bytes[SITE_WINDOW_REACH]. */
struct site_window {
	__u16 before; /* bytes that could be read on each side */
	__u16 after;
	__u8 bytes[SITE_WINDOW_SIZE];
};
