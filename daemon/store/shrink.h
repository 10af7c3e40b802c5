/*
 * Keeps the database under a size, its `room`. All detail is deleted before any day's totals are,
 * in the order that docs/storage.md states.
 */
#pragma once

#include "store/buckets.h"

/* What was deleted early because of --max-disk. It is counted, so as to log it seldom. */
enum early_loss {
	LOST_RECORDINGS,
	LOST_DETAIL,
	LOST_NARROW_BUCKETS,
	LOST_MARKS,
	LOST_DAYS,
	EARLY_LOSS_KINDS,
};

struct early_losses {
	int64_t counts[EARLY_LOSS_KINDS]; /* not yet logged */
	int64_t quiet_until[EARLY_LOSS_KINDS];
};

/* Logs the counts, if any is of a kind that has not been logged for an hour. */
void early_losses_log_if_due(struct early_losses *losses);
void early_losses_log(struct early_losses *losses);

/* It makes transactions of its own. */
int shrink_to_fit(struct db *db, struct bucket_policy *policy, struct early_losses *losses,
		  struct error *error);
