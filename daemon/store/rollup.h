/* Copying narrow buckets into wider ones, and expiring old ones. In the caller's transaction. */
#pragma once

#include "store/dictionary.h"

/*
 * Copies buckets into a parent of the next tier, for each such span that `now` is not in.
 * Returns the highest tier that gained a bucket, or 0.
 */
int rollup_run(struct dictionary *dictionary, int64_t now);

/*
 * For when space has run out. Copies every bucket up to the day tier, ignoring marks and even if
 * the day has not ended; else joins the buckets of one day into one. False if there is neither to
 * do.
 */
bool rollup_early(struct dictionary *dictionary);

/* Deletes what is too old. Narrow buckets go first, since their parents hold their totals. */
void rollup_expire(struct db *db);
