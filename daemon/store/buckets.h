/* Writing, amending, trimming and deleting the contents of buckets, in the caller's transaction. */
#pragma once

#include "store/packing.h"
#include "store/tiers.h"

/* The level of a bucket whose cells are at FOLDING_MOST, but whose histogram was spared. */
#define FOLDING_ALL_BUT_ROWS (FOLDING_MOST - 1)

/* How a tier's last bucket was trimmed. The next is likely to be much the same. */
struct trimming {
	int64_t from_bytes;
	int64_t to_bytes;
	int level;
};

/* What lasts from one write to the next. */
struct bucket_policy {
	int64_t room; /* for the whole database */
	int64_t unswept_bytes; /* of the names added since the last sweep */
	int levels[TIER_COUNT]; /* of folding, that each tier's next bucket is likely to need */
	struct trimming trimmed[TIER_COUNT];
};

/* Packs the samples or rows into a bucket, in place of any that it has, within its tier's room. */
void buckets_fill(struct dictionary *dictionary, struct bucket_policy *policy, int64_t bucket,
		  struct packing *packing);
/* Adds late samples to a bucket, and to each wider one that it has been added to. */
void buckets_amend(struct dictionary *dictionary, int64_t bucket, struct packing *late);
/*
 * Folds a bucket further, to take no more than `bytes` if it can, and returns what it takes then.
 * With `keeps_rows` its histogram stays as it is.
 */
int64_t buckets_trim(struct dictionary *dictionary, struct bucket_policy *policy, int64_t bucket,
		     int64_t bytes, bool keeps_rows);

void buckets_delete(struct db *db, int64_t bucket);
/* Deletes the narrower buckets that hold the same samples. It then takes no others. */
void buckets_delete_children(struct db *db, int64_t parent);
