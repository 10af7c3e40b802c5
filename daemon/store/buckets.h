/*
 * Writing, amending and deleting the contents of buckets, within the caller's transaction. Cells
 * that do not fit under a tier's caps are folded: added together with less detail, so that totals
 * hold.
 */
#pragma once

#include "store/cells.h"
#include "store/dictionary.h"
#include "store/tiers.h"

/* The detail that a bucket gives up as space runs out. Each level includes those before it. */
enum coarsening {
	COARSEN_NOTHING,
	COARSEN_STACKS,
	COARSEN_OFFSETS, /* with the evidence; causes and levels always stay */
	COARSEN_TO_LARGEST, /* a few processes and functions; the rest are folded as under a cap */
	COARSEN_TO_USERS,
};

/* Folds merged cells, which stay merged. Returns whether anything was folded. */
bool buckets_fold_to_caps(struct dictionary *dictionary, GArray *cells, const struct tier *tier,
			  int64_t end);
/* Folds the cells under the tier's caps and writes them into a bucket that has none. */
void buckets_fill(struct dictionary *dictionary, int64_t bucket, int tier, GArray *cells);
/* Adds late cells to a bucket, and to each wider one that it has been copied into. */
void buckets_amend(struct dictionary *dictionary, int64_t bucket, GArray *cells);
/* Appends a bucket's cells. */
void buckets_load(struct db *db, int64_t bucket, GArray *cells);
/* Only those of one event, and of one process unless that is 0. */
void buckets_load_part(struct db *db, int64_t bucket, int64_t event, int64_t process,
		       GArray *cells);
/* Keeps the bucket's totals, and less of their detail. Returns whether that changed anything. */
bool buckets_coarsen(struct dictionary *dictionary, int64_t bucket, enum coarsening level);
void buckets_delete(struct db *db, int64_t bucket);
/* Deletes the narrower buckets that hold the same samples. */
void buckets_delete_children(struct db *db, int64_t parent);
