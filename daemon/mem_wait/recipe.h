/*
 * INSPECT_SITES has no arguments and streams: it answers each further packet, which holds one
 * struct site_window, with one struct recipe.
 */
#pragma once

#include <stdbool.h>

#include "bpf/shared/machine.h"
#include "bpf/shared/mem_wait/recipe.h"

/* For a recipe from a less trusted role. */
bool recipe_is_valid(const struct recipe *recipe);
