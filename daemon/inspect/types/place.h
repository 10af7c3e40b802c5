/* Where a pointer points, in terms of a type. */
#pragma once

#include "inspect/types/type.h"
#include "tables/access_types.h"

/*
 * Past its end, a struct may be followed by another of its kind or by whatever a cast says. So an
 * offset outside the type counts only where the code was seen to treat it as an array.
 */
enum reach {
	REACH_INSIDE, /* one object, even if it is a scalar */
	REACH_PLAIN, /* one record, or any of a row of scalars */
	REACH_ARRAY, /* any element before, and those after as far as `limit` */
};

/* The bytes at offset + k * stride from the start of a `type`, for some k. */
struct place {
	struct type *type;
	int64_t offset;
	int64_t stride; /* 0 if the offset is exact */
	enum reach reach;
	bool crowded; /* an array may follow, whose negative indexes would land here */
	int64_t limit;
};

/* Whether `member` has anything but padding at `offset` in `record`; and the first that has. */
bool record_member_covers(const struct type *record, const struct member *member, int64_t offset);
const struct member *record_member_at(const struct type *record, int64_t offset);

/* Brings the offset inside the type; false unless the pointer is known to reach that far. */
bool place_settle(struct place *place);
/* From an array to its element, unless the index may be another array's. */
enum typing place_enter_element(struct place *place);
struct place place_inside(const struct place *place, const struct member *member);

/* Adds an unknown multiple of `stride`. */
void place_add_stride(struct place *place, int64_t stride);
/* Whether `outer` says all that `inner` does: the same address, in the same or a larger type. */
bool place_holds(const struct place *outer, const struct place *inner);
/* The most that is true of both; false if that is nothing. `stepped`: b is a, one turn later. */
bool place_join(const struct place *a, const struct place *b, bool stepped, struct place *both);

static inline int64_t common_stride(int64_t a, int64_t b)
{
	while (b) {
		int64_t rest = a % b;

		a = b;
		b = rest;
	}
	return ABS(a);
}
