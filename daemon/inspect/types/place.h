/* Where a pointer points, in terms of a type, and which field an access there touches. */
#pragma once

#include "inspect/types/type.h"
#include "tables/access_types.h"

/*
 * Beyond the end of a struct may lie another of the same type, or unrelated data that a cast
 * reaches. So an offset outside the type counts only if the code was seen to index it as an array.
 */
enum reach {
	REACH_INSIDE, /* one object, even if it is a scalar */
	REACH_PLAIN, /* one record, or any of a row of scalars */
	REACH_ARRAY, /* any element before, and those after as far as `limit` */
};

/* The bytes at offset + k * stride from the start of a `type`, for some k. */
struct type_place {
	struct type *type;
	int64_t offset;
	int64_t stride; /* 0 if the offset is exact */
	enum reach reach;
	bool array_follows; /* or may, so that its negative indexes would land here */
	int64_t limit;
};

/* Adds an unknown multiple of `stride`. */
void place_add_stride(struct type_place *place, int64_t stride);
/* Whether `outer` says all that `inner` does: the same address, in the same or a larger type. */
bool place_holds(const struct type_place *outer, const struct type_place *inner);
/*
 * The most specific place that covers both; false if there is none. `stepped` says that `b` is `a`
 * one loop iteration later.
 */
bool place_join(const struct type_place *a, const struct type_place *b, bool stepped,
		struct type_place *both);

static inline int64_t common_stride(int64_t a, int64_t b)
{
	while (b) {
		int64_t rest = a % b;

		a = b;
		b = rest;
	}
	return ABS(a);
}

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

/* Which field an access at `place` touches. */
enum typing place_find_field(struct type_place place, const struct access *access,
			     struct field_path *path);
/* The scalar or pointer of exactly `size` bytes at `place`, inside its type; NULL if none is. */
struct type *place_leaf(struct type_place place, int64_t size);
