/* Recognises a loop that walks through memory in constant steps, which a prefetcher can follow. */
#include <stdlib.h>

#include "mem_wait/decode/site_recipe.h"

/* A core runs a few instructions a nanosecond, so this asks for more than its memory can give. */
#define BULK_BYTES_PER_INSTRUCTION 2
/* A loop with fewer bytes than this to go may have only just begun, before any prefetch. */
#define SHORT_LOOP_BYTES 256

/* Indexes of instructions; `last` is the branch back to `first`. */
struct loop {
	const struct site_code *code;
	int first;
	int last;
};

static bool find_innermost_loop(const struct site_code *code, int access, struct loop *loop)
{
	for (int last = access; last < code->count; last++)
		for (int first = access; code->at[last].has_target && first >= 0; first--)
			if (code->at[first].start == code->at[last].target) {
				*loop = (struct loop){ code, first, last };
				return true;
			}
	return false;
}

/* What one iteration adds to a register; false if it changes in any other way. */
static bool find_increment(const struct loop *loop, uint8_t reg, int64_t *increment)
{
	*increment = 0;
	for (int i = loop->first; i <= loop->last; i++) {
		const struct site_instruction *instruction = &loop->code->at[i];
		const struct site_effect *effect = &instruction->effect;
		const struct recipe_step *step = &effect->step;

		if (instruction->flow == FLOW_CALL)
			return false;
		if (!(instruction->writes & register_bit(reg)))
			continue;
		if (instruction->access.advance && instruction->access.base == reg)
			*increment += instruction->access.advance;
		else if (effect->kind != EFFECT_COMPUTE || effect->result != reg ||
			 effect->source != reg || register_bit(step->reg) ||
			 (step->op != RECIPE_ADD && step->op != RECIPE_SUBTRACT))
			return false;
		else
			*increment += (int64_t)(int32_t)step->constant *
				      (step->op == RECIPE_ADD ? 1 : -1);
	}
	return true;
}

static bool set_counter(const struct loop *loop, uint8_t counter, struct recipe_step limit,
			struct recipe *recipe)
{
	int64_t increment, drift;

	if (!find_increment(loop, counter, &increment) || !increment ||
	    !find_increment(loop, limit.reg, &drift) || drift)
		return false;
	recipe->shape.counted = true;
	recipe->counter = counter;
	recipe->limit = limit;
	recipe->last_stretch = llabs(increment) * SHORT_LOOP_BYTES / abs(recipe->shape.stride);
	return true;
}

/* The loop's last compare holds its limit; without one, it counts down to zero. */
static void find_counter(const struct loop *loop, struct recipe *recipe)
{
	const struct site_effect *effect;

	for (int i = loop->last - 1; i >= loop->first; i--) {
		effect = &loop->code->at[i].effect;
		if (!loop->code->at[i].is_test)
			continue;
		if (effect->kind == EFFECT_COMPARE &&
		    !set_counter(loop, effect->source, effect->step, recipe))
			set_counter(loop, effect->step.reg,
				    step_by_register(RECIPE_ADD, effect->source, 0), recipe);
		return;
	}
	effect = &loop->code->at[loop->last - 1].effect;
	if (effect->kind == EFFECT_COMPUTE)
		set_counter(loop, effect->result, step_by_constant(RECIPE_ADD, 0), recipe);
}

void site_find_stride(const struct site_code *code, int access, struct recipe *recipe)
{
	const struct site_access *operand = &code->at[access].access;
	int64_t base, index, stride;
	struct loop loop;

	if (!find_innermost_loop(code, access, &loop) ||
	    !find_increment(&loop, operand->base, &base) ||
	    !find_increment(&loop, operand->index, &index))
		return;
	stride = base + index * (1 << operand->shift);
	if (llabs(stride) > CACHE_LINE / 2) {
		if (llabs(stride) >= BULK_BYTES_PER_INSTRUCTION * (loop.last - loop.first + 1))
			recipe->shape.pattern = PATTERN_BULK;
	} else if (stride) {
		recipe->shape.pattern = PATTERN_STRIDED;
		recipe->shape.stride = stride;
		find_counter(&loop, recipe);
	}
}
