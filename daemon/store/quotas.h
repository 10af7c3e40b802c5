/*
 * How a full database is shared among its buckets. Each has a quota, by its tier and age, and
 * all get the same part of theirs: the level. A bucket that needs less leaves more for the others.
 */
#pragma once

#include "store/db.h"

/* A bucket's claim to room. Sizes are rough, in bytes. */
struct claim {
	int64_t id;
	int64_t parent;
	int tier;
	int folding;
	int64_t length; /* of its time */
	int64_t bytes;
	int64_t histogram_bytes; /* of those */
	int64_t name_bytes; /* on top of them */
	double quota;
	bool is_new; /* it has yet to be added to a parent, or is still being added to */
	bool may_keep_rows; /* a day, whose rows come on top of its quota if there is room */
	bool keeps_rows; /* trimming spares its histogram */
	bool is_settled; /* it is not to be cut any further */
	bool is_deleted;
};

/* struct claim: the widest tier first, and in each the newest first. */
GArray *quotas_list(struct db *db, int64_t room);
/* The level that frees `excess` bytes, and leaves room for the narrow buckets about to come. */
double quotas_level(const GArray *claims, int64_t room, double excess);
/* NULL if none is far enough over its quota to be worth writing again. */
struct claim *quotas_most_exceeded(GArray *claims, double level);

/* What its own rows may take, if its names shrink in proportion. */
int64_t quota_own_bytes(const struct claim *claim, double level);
/* False if it has a parent, and so little would be left of any child that it may as well answer. */
bool quotas_keep_family(const GArray *claims, const struct claim *claim, double level);
