/* One instruction of either architecture, reduced to what it does to addresses. */
#pragma once

#include "inspect/machine/registers.h"

/* base + index * scale + offset */
struct sum {
	int8_t base;
	int8_t index;
	bool absolute; /* `offset` is an address in the object */
	int64_t scale;
	int64_t offset;
};

enum op_kind {
	OP_OTHER,
	OP_NOTHING, /* padding */
	OP_SUM, /* data[0] = sum */
	OP_PRODUCT, /* data[0] = sum, whose scale is multiplied by data[1] */
	OP_SELECT, /* data[0] = sum.base or sum.index */
	OP_PATCH, /* data[0] = sum.base, with sum.offset for the 16 bits from sum.scale up */
	OP_LOAD, /* data[0] and data[1] = the words at sum */
	OP_LOAD_ADD, /* data[0] += the word at sum */
	OP_LOAD_SELECT, /* data[0] = itself or the word at sum */
	OP_STORE, /* the words at sum = data[0] and data[1] */
};

enum op_control {
	CONTROL_NEXT,
	CONTROL_CALL,
	CONTROL_BRANCH, /* to `target` or the next instruction */
	CONTROL_JUMP,
	CONTROL_STOP,
};

enum op_memory {
	MEMORY_NONE,
	MEMORY_AT_SUM,
	MEMORY_STACK, /* with no operand, as in a call */
	MEMORY_THREAD, /* through a segment register */
	MEMORY_SPREAD, /* a string instruction or a gather */
	MEMORY_UNDECODED,
};

/* What an instruction does to some bits of a register or of its memory operand. */
enum bits_action {
	BITS_NONE,
	BITS_AND, /* keeps the mask, clears the rest */
	BITS_AND_LOADED, /* of the memory operand, with the mask in a register */
	BITS_READ,
	BITS_CHANGE,
	BITS_SHIFT_RIGHT, /* `mask` is the count */
};

struct op {
	uint64_t address;
	uint64_t target; /* of a call, branch or jump; 0 if it is computed */
	struct sum sum;
	uint64_t mask;
	uint32_t clobbers; /* registers that it writes, whatever `kind` says of them */
	int32_t step; /* added to sum.base after the access */
	int32_t factor; /* what a load multiplies its value by; 0 if it does not */
	uint16_t size; /* bytes of memory touched */
	uint8_t length;
	uint8_t kind; /* enum op_kind */
	uint8_t control; /* enum op_control */
	uint8_t memory; /* enum op_memory */
	uint8_t bits; /* enum bits_action */
	int8_t bits_of; /* a register; NO_REGISTER for the memory operand */
	int8_t data[2];
	bool narrow; /* the result has 32 bits, so it is no pointer */
	bool writes; /* to memory */
	bool pair; /* the access is of two registers */
};

struct lifter {
	int8_t stack_pointer;
	int8_t frame_pointer;
	int8_t register_count;
	int8_t entry_depth; /* how far below the frame's address the stack pointer starts */
	uint8_t fixed_length; /* of every instruction; 0 if they vary */
	int8_t arguments[6]; /* where the first integers and pointers are passed */
	uint32_t call_clobbers;
	/* Fills in an op that op_blank() made. */
	void (*lift)(csh capstone, const cs_insn *instruction, struct op *op);
};

extern const struct lifter lifter_x86_64;
extern const struct lifter lifter_arm64;

static inline struct sum sum_of(int base, int index, int64_t scale, int64_t offset)
{
	return (struct sum){ .base = base, .index = index, .scale = scale, .offset = offset };
}

static inline struct op op_blank(uint64_t address, uint8_t length)
{
	return (struct op){
		.address = address,
		.length = length,
		.sum = sum_of(NO_REGISTER, NO_REGISTER, 0, 0),
		.bits_of = NO_REGISTER,
		.data = { ANY_REGISTER, ANY_REGISTER },
	};
}

static inline void op_compute(struct op *op, enum op_kind kind, struct sum sum)
{
	op->kind = kind;
	op->sum = sum;
}

static inline void op_mark_bits(struct op *op, enum bits_action action, int of, uint64_t mask)
{
	op->bits = action;
	op->bits_of = of;
	op->mask = mask;
}

/* Whatever is masked, the result is a multiple of the mask's lowest bit. */
static inline struct sum sum_masked(uint64_t mask)
{
	return sum_of(NO_REGISTER, ANY_REGISTER, (int64_t)(mask & -mask), 0);
}

static inline uint64_t low_bits(uint64_t count)
{
	return count >= 64 ? UINT64_MAX : (1ULL << count) - 1;
}
