/*
 * Keeping the database within its room. All detail gives way before any day's totals do, in the
 * order that docs/storage.md states. Both functions make transactions of their own.
 */
#pragma once

#include "model/recording.h"
#include "store/db.h"
#include "store/early_losses.h"

int shrink_to_fit(struct db *db, int64_t room, struct early_losses *losses, struct error *error);

/* Makes room for it at the cost of detail alone. -EFBIG if a recording may not take so much. */
int shrink_for_recording(struct db *db, int64_t room, const struct recording *recording,
			 struct early_losses *losses, struct error *error);
