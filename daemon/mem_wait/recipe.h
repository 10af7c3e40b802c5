/*
 * INSPECT_SITES has no arguments and streams: it answers each further packet, which holds one
 * struct site_window, with one struct recipe.
 */
#pragma once

#include <stdbool.h>

#include "bpf/shared/site.h"

enum site_machine {
	SITE_X86_64,
	SITE_ARM64,
};

#ifdef __aarch64__
#define SITE_THIS_MACHINE SITE_ARM64
#else
#define SITE_THIS_MACHINE SITE_X86_64
#endif

/* For a recipe from a less trusted role. */
bool recipe_is_valid(const struct recipe *recipe);
