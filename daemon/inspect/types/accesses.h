/* Answers for one instruction after another, keeping the last function's analysis. */
#pragma once

#include "inspect/types/flow.h"

struct site_finder {
	struct program *program;
	void *function; /* the DIE that the rest is about */
	struct routine *routine;
	struct flow *flow; /* NULL if only the variables at each instruction can be trusted */
};

void site_finder_clear(struct site_finder *finder);

/* Gives the outcome, and fills in `op`, and `path` if it is typed. */
enum typing site_finder_find(struct site_finder *finder, uint64_t address, struct op *op,
			     struct field_path *path);

/* Appends the answer for the instruction at `address`: see tables/access_types.h. */
void site_finder_answer(struct site_finder *finder, uint64_t address, GByteArray *reply);
