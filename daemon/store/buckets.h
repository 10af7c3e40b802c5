/* Writing, amending and deleting the contents of buckets, within the caller's transaction. */
#pragma once

#include "store/cells.h"
#include "store/dictionary.h"

/* Folds the cells under the tier's caps and writes them into a bucket that has none. */
void buckets_fill(struct dictionary *dictionary, int64_t bucket, int tier, GArray *cells);
/* Adds late cells to a bucket, and to each wider one that it has been copied into. */
void buckets_amend(struct dictionary *dictionary, int64_t bucket, GArray *cells);
/* Appends a bucket's cells. */
void buckets_load(struct db *db, int64_t bucket, GArray *cells);
void buckets_delete(struct db *db, int64_t bucket);

/* Appends the cells of a query for a detail's event, process and blob. */
void buckets_read_details(struct db *db, sqlite3_stmt *details, GArray *cells);
