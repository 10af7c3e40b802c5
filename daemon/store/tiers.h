/* How wide the buckets of each tier are, how long they stay, and how much each may hold. */
#pragma once

#include <stdint.h>

#include "common/clock.h"

#define TIER_COUNT 4

struct tier {
	int64_t width; /* the first tier's is --interval */
	/*
	 * For how many of the next tier's newest spans its buckets are kept; for the last, how many
	 * of its own. Counting spans, not reading the clock, means that a step of the clock
	 * deletes nothing.
	 */
	int64_t kept;
	unsigned int max_processes;
	unsigned int max_rows;
	unsigned int max_cells;
};

static const struct tier tiers[TIER_COUNT] = {
	{ 0, 24, 5000, 20000, 50000 },
	{ 300 * NS_PER_S, 48, 400, 2000, 6000 },
	{ 3600 * NS_PER_S, 8, 300, 1500, 6000 },
	{ 86400 * NS_PER_S, 400, 200, 1000, 3000 },
};
