/* What the innermost loop around an access shows of the order of its addresses. */
#include <glib.h>

#include "mem_wait/decode/site_code.h"

/* Indexes of instructions; `last` is the branch back to `first`. */
struct loop {
	const struct site_code *code;
	int first;
	int last;
	uint32_t writes;
	int tests;
	bool calls;
};

static bool find_innermost_loop(const struct site_code *code, int access, struct loop *loop)
{
	for (int last = access; last < code->count; last++)
		for (int first = access; code->at[last].has_target && first >= 0; first--)
			if (code->at[first].start == code->at[last].target) {
				*loop = (struct loop){ .code = code, .first = first, .last = last };
				return true;
			}
	return false;
}

/*
 * Adds what one round adds to `reg`, times 1 << `shift`, to the operand of `stride`. False if it
 * changes in any other way, or by a second register.
 */
static bool add_increment(const struct loop *loop, uint8_t reg, uint8_t shift,
			  struct recipe_step *stride)
{
	for (int i = loop->first; i <= loop->last; i++) {
		const struct site_instruction *instruction = &loop->code->at[i];
		const struct site_effect *effect = &instruction->effect;
		const struct recipe_step *step = &effect->step;
		int sign = step->op == RECIPE_ADD ? 1 : -1;

		if (!(instruction->writes & register_bit(reg)))
			continue;
		if (instruction->access.advance && instruction->access.base == reg) {
			stride->constant += instruction->access.advance;
			continue;
		}
		if (effect->kind != EFFECT_COMPUTE || effect->result != reg ||
		    effect->source != reg || (step->op != RECIPE_ADD && step->op != RECIPE_SUBTRACT))
			return false;
		stride->constant += (int64_t)(int32_t)step->constant * sign * (1 << shift);
		if (!register_bit(step->reg))
			continue;
		if (sign < 0 || register_bit(stride->reg) || loop->writes & register_bit(step->reg))
			return false;
		stride->reg = step->reg;
		stride->shift = (step->shift + shift) & 63;
	}
	return true;
}

/* Whether the address comes from a value that was loaded through the last round's address. */
static bool is_chained(const struct loop *loop, int access, uint32_t address)
{
	int length = loop->last - loop->first + 1;
	uint32_t derived = address, loaded = 0;

	for (int i = 0; i < length; i++) {
		const struct site_instruction *instruction =
			&loop->code->at[loop->first + (access - loop->first + i) % length];
		const struct site_access *operand = &instruction->access;
		uint32_t results = instruction->writes;
		bool is_derived = instruction->reads & derived;
		bool is_loaded = instruction->reads & loaded;

		if (operand->advance)
			results &= ~register_bit(operand->base);
		if (operand->present)
			is_loaded |= (register_bit(operand->base) | register_bit(operand->index)) &
				     derived & loop->writes;
		derived = is_derived ? derived | results : derived & ~results;
		loaded = is_loaded ? loaded | results : loaded & ~results;
	}
	return loaded & address;
}

void site_describe_loop(const struct site_code *code, int access, struct recipe *recipe)
{
	const struct site_access *operand = &code->at[access].access;
	uint32_t address = register_bit(operand->base) | register_bit(operand->index);
	struct recipe_step stride = step_by_constant(RECIPE_ADD, 0);
	struct loop loop;

	if (!find_innermost_loop(code, access, &loop))
		return;
	for (int i = loop.first; i <= loop.last; i++) {
		loop.writes |= code->at[i].writes;
		loop.tests += code->at[i].is_test;
		loop.calls |= code->at[i].flow == FLOW_CALL;
	}
	if (loop.calls || !(loop.writes & address))
		return;
	recipe->shape.loop_length = MIN(loop.last - loop.first + 1, UINT8_MAX);
	recipe->shape.traits |= ACCESS_ROAMS;
	if (add_increment(&loop, operand->base, 0, &stride) &&
	    add_increment(&loop, operand->index, operand->shift, &stride)) {
		recipe->stride = stride;
		recipe->shape.traits |= ACCESS_INDEPENDENT;
	} else if (is_chained(&loop, access, address)) {
		recipe->shape.traits |= ACCESS_DEPENDENT;
	} else if (loop.tests <= 1) {
		/* Any test but the loop's own may choose the next address, as in a search. */
		recipe->shape.traits |= ACCESS_INDEPENDENT;
	}
}
