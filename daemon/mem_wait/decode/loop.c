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

static const struct site_instruction *instruction_after(const struct loop *loop, int from,
							int steps)
{
	int length = loop->last - loop->first + 1;

	return &loop->code->at[loop->first + (from - loop->first + length + steps) % length];
}

/* A register's value now is `scale` times what `reg` held earlier, plus the operand of `added`. */
struct origin {
	uint8_t reg;
	uint64_t scale;
	struct recipe_step added;
};

static bool add_step(const struct loop *loop, const struct recipe_step *step, struct origin *origin)
{
	struct recipe_step *added = &origin->added;
	uint64_t scale = step->op == RECIPE_SUBTRACT ? -origin->scale : origin->scale;

	added->constant = (int64_t)(added->constant + (int32_t)step->constant * scale);
	if (!register_bit(step->reg))
		return true;
	/* A recipe's operand has room for one register, times a power of two. */
	if (register_bit(added->reg) || loop->writes & register_bit(step->reg) || !scale ||
	    scale & (scale - 1))
		return false;
	added->reg = step->reg;
	added->shift = (step->shift + __builtin_ctzll(scale)) & 63;
	return true;
}

/* Takes an origin back by one round of the loop; false if it is no such sum. */
static bool go_back_a_round(const struct loop *loop, int access, struct origin *origin)
{
	for (int back = 1; back <= loop->last - loop->first + 1; back++) {
		const struct site_instruction *instruction = instruction_after(loop, access, -back);
		const struct site_effect *effect = &instruction->effect;
		struct recipe_step step = effect->step;

		if (!(instruction->writes & register_bit(origin->reg)))
			continue;
		if (instruction->access.advance && instruction->access.base == origin->reg)
			step = step_by_constant(RECIPE_ADD, instruction->access.advance);
		else if (effect->kind == EFFECT_COMPUTE && effect->result == origin->reg)
			origin->reg = effect->source;
		else
			return false;
		if (step.op == RECIPE_ADD || step.op == RECIPE_SUBTRACT) {
			if (!add_step(loop, &step, origin))
				return false;
		} else if (step.op == RECIPE_SHIFT_LEFT && !register_bit(step.reg)) {
			origin->scale <<= step.constant & 63;
		} else if (step.op == RECIPE_MULTIPLY && !register_bit(step.reg)) {
			origin->scale *= step.constant;
		} else if (step.op != RECIPE_SIGN_EXTEND) {
			return false;
		}
	}
	return true;
}

/* Adds what one round adds to `reg`, times 1 << `shift`, to the operand of `stride`. */
static bool add_increment(const struct loop *loop, int access, uint8_t reg, uint8_t shift,
			  struct recipe_step *stride)
{
	struct origin counter = { reg, UINT64_C(1) << shift, step_by_constant(RECIPE_ADD, 0) };
	struct origin earlier;

	/* The first round finds the counter that it is made from, and the second how that moves. */
	if (!go_back_a_round(loop, access, &counter))
		return false;
	earlier = (struct origin){ counter.reg, counter.scale, *stride };
	if (!go_back_a_round(loop, access, &earlier))
		return false;
	*stride = earlier.added;
	return earlier.reg == counter.reg && earlier.scale == counter.scale;
}

static bool set_counter(const struct loop *loop, uint8_t counter, struct recipe_step limit,
			struct recipe *recipe)
{
	struct origin earlier = { counter, 1, step_by_constant(RECIPE_ADD, 0) };

	if (!(loop->writes & register_bit(counter)) || loop->writes & register_bit(limit.reg) ||
	    !go_back_a_round(loop, loop->last, &earlier) || earlier.reg != counter ||
	    earlier.scale != 1)
		return false;
	recipe->counter = counter;
	recipe->count_by = earlier.added;
	recipe->limit = limit;
	return true;
}

/* The loop's last compare holds its limit; without one, it counts down to zero. */
static void find_counter(const struct loop *loop, struct recipe *recipe)
{
	const struct site_effect *effect = &loop->code->at[MAX(loop->last - 1, 0)].effect;

	if (!loop->tests && effect->kind == EFFECT_COMPUTE)
		set_counter(loop, effect->result, step_by_constant(RECIPE_ADD, 0), recipe);
	for (int i = loop->last - 1; i >= loop->first; i--) {
		if (!loop->code->at[i].is_test)
			continue;
		effect = &loop->code->at[i].effect;
		if (effect->kind == EFFECT_COMPARE &&
		    !set_counter(loop, effect->source, effect->step, recipe))
			set_counter(loop, effect->step.reg,
				    step_by_register(RECIPE_ADD, effect->source, 0), recipe);
		return;
	}
}

/* Whether the address comes from a value that was loaded through the last round's address. */
static bool is_chained(const struct loop *loop, int access, uint32_t address)
{
	int length = loop->last - loop->first + 1;
	uint32_t derived = address, loaded = 0;

	for (int i = 0; i < length; i++) {
		const struct site_instruction *instruction = instruction_after(loop, access, i);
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
	if (add_increment(&loop, access, operand->base, 0, &stride) &&
	    add_increment(&loop, access, operand->index, operand->shift, &stride)) {
		recipe->stride = stride;
		find_counter(&loop, recipe);
		recipe->shape.traits |= ACCESS_INDEPENDENT;
	} else if (is_chained(&loop, access, address)) {
		recipe->shape.traits |= ACCESS_DEPENDENT;
	} else if (loop.tests <= 1) {
		/* Any test but the loop's own may choose the next address, as in a search. */
		recipe->shape.traits |= ACCESS_INDEPENDENT;
	}
}
