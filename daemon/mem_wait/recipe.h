/*
 * INSPECT_SITES has no arguments and streams: it answers each further packet, which holds an
 * array of struct site_window, with a struct recipe for each.
 */
#pragma once

#include <stdbool.h>

#include "bpf/shared/machine.h"
#include "bpf/shared/mem_wait/recipe.h"

/* For a recipe from a less trusted role. */
bool recipe_is_valid(const struct recipe *recipe);
