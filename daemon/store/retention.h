/* What is deleted, and when. A narrow bucket goes first, since its parent holds its totals. */
#pragma once

#include "store/db.h"

/* Within the caller's transaction. */
void retention_expire(struct db *db);
/* Deletes the names and stacks that no bucket refers to, but for processes folded after this time.
 */
void retention_sweep(struct db *db, int64_t keep_folded_after);

/* Deletes the oldest of the largest tier until the file is within `bytes`, in transactions of its
 * own. */
int retention_shrink(struct db *db, uint64_t bytes, struct error *error);
