/*
 * Keeps the database under a size, its `room`. All detail is deleted before any day's totals are,
 * in the order that docs/storage.md states. Both shrink functions make transactions of their own.
 */
#pragma once

#include "model/recording.h"
#include "store/db.h"

/* What was deleted early because of --max-disk. It is counted, so as to log it seldom. */
enum early_loss {
	LOST_RECORDINGS,
	LOST_STACKS,
	LOST_NARROW_BUCKETS,
	LOST_OFFSETS,
	LOST_MARKS,
	LOST_SMALL_ROWS,
	LOST_NAMES,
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

int shrink_to_fit(struct db *db, int64_t room, struct early_losses *losses, struct error *error);

/* Makes room for it at the cost of detail alone. -EFBIG if a recording may not take so much. */
int shrink_for_recording(struct db *db, int64_t room, const struct recording *recording,
			 struct early_losses *losses, struct error *error);
