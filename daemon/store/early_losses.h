/* What --max-disk has cost the history, gathered so that the log gets few lines. */
#pragma once

#include <stdint.h>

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
