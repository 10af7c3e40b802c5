/* Which field an access at a place touches. */
#pragma once

#include "inspect/types/place.h"

struct access {
	int64_t size;
	bool stores; /* and does not read, so the compiler cannot have narrowed it */
	uint64_t bits; /* those that matter to it, from its first byte up; 0 if unknown */
};

struct step {
	struct type *record;
	int64_t offset; /* of the access in `record`, with every array index 0 */
	const struct member *member; /* NULL if it could be any of several */
};

struct field_path {
	struct step steps[ACCESS_MAX_HOLDERS]; /* outermost first */
	int depth;
	struct type *leaf; /* the scalar or pointer touched, if that is certain */
	bool whole; /* the access is of exactly the leaf */
};

enum typing place_find_field(struct place place, const struct access *access,
			     struct field_path *path);
