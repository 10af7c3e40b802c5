#include "mem_wait/recipe.h"

#include <stdint.h>

static bool register_is_valid(uint8_t reg)
{
	return reg < RECIPE_REGISTERS || reg == RECIPE_NO_REGISTER;
}

static bool step_is_valid(const struct recipe_step *step)
{
	return step->op < RECIPE_OPS && register_is_valid(step->reg) && step->shift < 64 &&
	       step->width <= sizeof(uint64_t);
}

bool recipe_is_valid(const struct recipe *recipe)
{
	if (recipe->step_count > RECIPE_STEPS || recipe->shape.width > CACHE_LINE ||
	    !step_is_valid(&recipe->stride) || !step_is_valid(&recipe->count_by) ||
	    !step_is_valid(&recipe->limit) || !register_is_valid(recipe->counter))
		return false;
	for (int i = 0; i < recipe->step_count; i++)
		if (!step_is_valid(&recipe->steps[i]))
			return false;
	return true;
}
