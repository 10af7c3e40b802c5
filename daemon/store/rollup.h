/* Adding narrow buckets into wider ones, and expiring old ones. In the caller's transaction. */
#pragma once

#include "store/buckets.h"

/* In the column `marked`: whose mark a bucket ends at. */
enum marked {
	NOT_MARKED,
	MARKED_BY_TRUSTED,
	MARKED_BY_USER,
	MARKED_AS_SEALED, /* an hourly one: neither it nor any before it will change */
};

/*
 * Adds the buckets of the tier below into parents in `tier`, for each of its spans that `now` is
 * not in, and early if they take much room. Returns whether a span ended.
 */
bool rollup_run(struct dictionary *dictionary, struct bucket_policy *policy, int tier, int64_t now);
/*
 * For when space has run out. Adds every bucket up to the day tier, ignoring marks and even if
 * the day has not ended; else joins the buckets of one day into one. False if there is neither to
 * do.
 */
bool rollup_early(struct dictionary *dictionary, struct bucket_policy *policy);
/* As if all of the tier's spans had ended. In SHIPPED_TIER, it marks the newest as sealed. */
void rollup_seal(struct dictionary *dictionary, struct bucket_policy *policy, int tier);
/* In the hour that holds `now`. */
int64_t rollup_count_seals(struct db *db, int64_t now);
/* Deletes what is too old. Narrow buckets go first, since their parents hold their totals. */
void rollup_expire(struct db *db);
