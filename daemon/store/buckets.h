/* Writing, amending and deleting the contents of buckets, within the caller's transaction. */
#pragma once

#include "store/fold.h"

/* Folds the cells under the tier's caps and writes them into a bucket that has none. */
void buckets_fill(struct dictionary *dictionary, int64_t bucket, int tier, GArray *cells);
/* Adds late cells to a bucket, and to each wider one that it has been copied into. */
void buckets_amend(struct dictionary *dictionary, int64_t bucket, GArray *cells);
/* Appends a bucket's cells. */
void buckets_load(struct db *db, int64_t bucket, GArray *cells);
/* Keeps the bucket's totals, and less of their detail. Returns whether that changed anything. */
bool buckets_coarsen(struct dictionary *dictionary, int64_t bucket, enum grain grain);
void buckets_delete(struct db *db, int64_t bucket);
/* Deletes the narrower buckets that hold the same samples. */
void buckets_delete_children(struct db *db, int64_t parent);

/* Appends the cells of a query for a detail's event, process and blob. */
void buckets_read_details(struct db *db, sqlite3_stmt *details, GArray *cells);
