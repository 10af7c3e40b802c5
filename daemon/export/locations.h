/* Every distinct frame of a profile, callers included, with its source line where that is known. */
#pragma once

#include "query/profile.h"

struct location {
	struct sample entry; /* only its leaf, which is the frame, and its weight */
	uint32_t number; /* from 1 */
	/* In the function itself: for inlined code, the line of the call. NULL and 0 if unknown. */
	const char *file;
	uint32_t line;
};

struct locations {
	GPtrArray *all; /* in order of number */
	GHashTable *by_frame;
	struct offset_answers *answers;
};

/* The profile must have offsets and stacks, and outlive the result. */
int locations_create(struct query *query, const struct profile *profile,
		     struct locations **locations);
void locations_destroy(struct locations *locations);
DEFINE_AUTO(locations, locations_destroy)

const struct location *locations_find(const struct locations *locations, const struct frame *frame);
