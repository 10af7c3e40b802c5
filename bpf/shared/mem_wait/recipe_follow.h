/* Follows a recipe. Safe for any recipe, however wrong. Compiles for BPF and for the host. */
#pragma once

#include "bpf/shared/mem_wait/recipe.h"

struct recipe_registers {
	__u64 value[RECIPE_REGISTERS];
	__u64 random; /* differs from sample to sample */
};

/* The includer defines this. It gives 0 for memory that is not safe to read. */
static inline __u64 recipe_read(__u64 address, __u32 width);

static inline __u64 recipe_register(const struct recipe_registers *registers, __u64 reg)
{
	return reg < RECIPE_REGISTERS ? registers->value[reg] : 0;
}

static inline __u64 recipe_operand(const struct recipe_step *step,
				   const struct recipe_registers *registers)
{
	return (recipe_register(registers, step->reg) << (step->shift & 63)) + step->constant;
}

static inline __u64 recipe_apply(const struct recipe_step *step,
				 const struct recipe_registers *registers, __u64 value)
{
	__u64 operand = recipe_operand(step, registers);

	switch (step->op) {
	case RECIPE_ADD:
		return value + operand;
	case RECIPE_SUBTRACT:
		return value - operand;
	case RECIPE_AND:
		return value & operand;
	case RECIPE_OR:
		return value | operand;
	case RECIPE_XOR:
		return value ^ operand;
	case RECIPE_MULTIPLY:
		return value * operand;
	case RECIPE_SHIFT_LEFT:
		return value << (operand & 63);
	case RECIPE_SHIFT_RIGHT:
		return value >> (operand & 63);
	case RECIPE_REMAINDER:
		return operand ? value % operand : 0;
	case RECIPE_SIGN_EXTEND:
		return (__s32)value;
	case RECIPE_GUESS:
		return registers->random;
	case RECIPE_MAYBE:
		return registers->random >> 63 ? value : 0;
	case RECIPE_READ:
		return recipe_read(value + operand, step->width);
	default:
		return value;
	}
}

static inline __u64 recipe_address(const struct recipe *recipe,
				   const struct recipe_registers *registers)
{
	__u64 value = 0;

	for (int i = 0; i < RECIPE_STEPS && i < recipe->step_count; i++)
		value = recipe_apply(&recipe->steps[i], registers, value);
	return value;
}

/* Counting this one; 0 if the loop is not counted. */
static inline __u32 recipe_rounds_left(const struct recipe *recipe,
				       const struct recipe_registers *registers)
{
	/* Many counters are 32 bits wide. */
	__s64 step = (__s32)recipe_operand(&recipe->count_by, registers);
	__s64 left = (__s32)(recipe_operand(&recipe->limit, registers) -
			     recipe_register(registers, recipe->counter));

	return step ? (__u64)(left < 0 ? -left : left) / (__u64)(step < 0 ? -step : step) + 1 : 0;
}
