/* Bringing a bucket under its tier's caps. What does not fit is folded together, so totals hold. */
#pragma once

#include "store/cells.h"
#include "store/dictionary.h"
#include "store/tiers.h"

/* `cells` are merged, and stay so. Returns whether anything was folded. */
bool fold_to_caps(struct dictionary *dictionary, GArray *cells, const struct tier *tier,
		  int64_t end);

/* How much a bucket still tells apart, as the room for it runs out. Each includes those before. */
enum grain {
	GRAIN_WHOLE,
	GRAIN_NO_STACKS,
	GRAIN_NO_OFFSETS,
	GRAIN_LARGEST, /* a few processes and functions; the rest are folded as under a cap */
	GRAIN_USERS,
};

/* `cells` are merged, and stay so. */
void fold_to_grain(struct dictionary *dictionary, GArray *cells, enum grain grain);

/*
 * A correction may take back a sample that has been folded away, which leaves a negative cell.
 * This folds each such cell in the same way, where it cancels.
 */
void fold_negatives(struct dictionary *dictionary, GArray *cells);
