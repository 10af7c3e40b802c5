#pragma once

#include "store/dictionary.h"

/*
 * Copies buckets into a parent of the next tier, for each such span that `now` is not in.
 * Returns the highest tier that gained a bucket, or 0.
 */
int rollup_run(struct dictionary *dictionary, int64_t now);
