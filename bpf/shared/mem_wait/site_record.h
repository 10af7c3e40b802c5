/* How BPF asks for a site's recipe, and how it gets one. */
#pragma once

#include "bpf/shared/mem_wait/recipe.h"
#include "bpf/shared/samples.h"

#define SITE_HIT_SLOTS 16384
#define MAX_RECIPES 8192

/* A hot site that has no recipe. The id is the site's. */
struct site_record {
	struct record head;
	struct site_window window;
};

/* The server's answer to it. */
struct site_recipe_message {
	__u64 site;
	struct recipe recipe;
};

#define RECIPE_CHOICES 2

/* BPF holds those answers in an array, in which a site can have either of two slots. */
static inline __u32 recipe_slot(__u64 site, int choice)
{
	return (site >> (16 + 16 * choice)) % MAX_RECIPES;
}
