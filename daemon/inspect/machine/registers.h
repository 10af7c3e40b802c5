/* From Capstone's names for the general registers, of any width, to DWARF's numbers for them. */
#pragma once

#include "inspect/machine/decoder.h"

#define REGISTER_COUNT 32
#define NO_REGISTER (-1) /* none, or one that reads as zero */
#define ANY_REGISTER (-2) /* not a general register, so nothing is known of its value */

enum {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	X86_RBP,
	X86_RSP,
	X86_R8,
	X86_R9,
	X86_R10,
	X86_R11,
	X86_REGISTER_COUNT = 16
};

enum {
	ARM64_FRAME_POINTER = 29,
	ARM64_LINK,
	ARM64_STACK_POINTER
};

/* For a mask of registers; 0 if `number` is none of them. */
static inline uint32_t register_bit(int number)
{
	return number >= 0 && number < REGISTER_COUNT ? 1U << number : 0;
}

int x86_register(unsigned int name);
int arm64_register(unsigned int name);

/* ANY_REGISTER for an operand that is not a register. */
int x86_operand_register(const cs_x86_op *operand);
int arm64_operand_register(const cs_arm64_op *operand);

/* The mask of the registers that an instruction writes, with Capstone's mistakes corrected. */
uint32_t x86_written_registers(csh capstone, const cs_insn *instruction);
