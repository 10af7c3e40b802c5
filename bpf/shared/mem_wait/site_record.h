/* The records and messages about sites that pass between BPF, the collector and the server. */
#pragma once

#include "bpf/shared/mem_wait/recipe.h"
#include "bpf/shared/mem_wait/sketch.h"
#include "bpf/shared/samples.h"

#define SITE_HIT_SLOTS 16384
#define MAX_RECIPES 8192
#define SKETCH_SETS 512
#define SKETCH_WAYS 4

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

/* What one thread's sketch has seen since its last such record. The id is the site's. */
struct evidence_record {
	struct record head;
	__u64 process;
	struct place place;
	struct access_shape shape;
	__u32 padding;
	struct evidence evidence;
};
