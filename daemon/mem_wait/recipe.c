#include "mem_wait/recipe.h"

#include <stdint.h>
#include <stdlib.h>

static bool register_is_valid(uint8_t reg)
{
	return reg < RECIPE_REGISTERS || reg == RECIPE_NO_REGISTER;
}

static bool step_is_valid(const struct recipe_step *step)
{
	return step->op < RECIPE_OPS && register_is_valid(step->reg) && step->shift < 64;
}

static bool shape_is_valid(const struct access_shape *shape)
{
	if (shape->pattern == PATTERN_STRIDED)
		return shape->stride && abs(shape->stride) <= CACHE_LINE / 2;
	return shape->pattern < PATTERNS && !shape->stride && !shape->counted;
}

bool recipe_is_valid(const struct recipe *recipe)
{
	if (recipe->step_count > RECIPE_STEPS || !shape_is_valid(&recipe->shape) ||
	    !register_is_valid(recipe->counter) || !step_is_valid(&recipe->limit))
		return false;
	for (int i = 0; i < recipe->step_count; i++)
		if (!step_is_valid(&recipe->steps[i]))
			return false;
	return true;
}
