/* How wide the buckets of each tier are, how long they stay, and how much room each may take. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"

#define TIER_COUNT 4
#define SHIPPED_TIER 2
#define TIER_AGES 3
#define RECENT_DAYS 31

/* Sizes are for a database of this size, which the default --max-disk gives, and scale with it. */
#define USUAL_ROOM_KB (144 << 10)

/* However small the database or short its time, a new bucket may take this much. */
#define LEAST_NEW_BYTES (8 << 10)

/* What the buckets of one span are cut down to once the database is full. */
struct quota {
	int64_t younger_than; /* spans; 0 for any age */
	int64_t kb;
};

struct tier {
	int64_t width; /* the first tier's is --interval, and it counts in the second's spans */
	/*
	 * For how many of the next tier's newest spans its buckets are kept; for the last, how many
	 * of its own. Counting spans, not reading the clock, means that a step of the clock
	 * deletes nothing.
	 */
	int64_t kept;
	int64_t new_kb; /* what a span may take until it has been added to a parent */
	struct quota quotas[TIER_AGES];
	unsigned int max_rows; /* in a bucket's histogram */
	/* How often marks may divide a span: those of trusted callers, and everyone else's. */
	unsigned int shared_marks;
	unsigned int users_marks;
};

static const struct tier tiers[TIER_COUNT] = {
	{ 0, 24, 27000, { { 2, 2400 }, { 0, 240 } }, 20000, 0, 0 },
	{ 300 * NS_PER_S, 48, 8000, { { 12, 240 }, { 288, 30 }, { 0, 12 } }, 20000, 8, 4 },
	{ 3600 * NS_PER_S, 8, 7000, { { 24, 6000 }, { 72, 200 }, { 0, 80 } }, 2000, 4, 2 },
	{ 86400 * NS_PER_S,
	  400,
	  2500,
	  { { 2, 2000 }, { RECENT_DAYS, 100 }, { 0, 80 } },
	  2000,
	  0,
	  0 },
};

static inline int64_t tier_span(int tier)
{
	return tiers[tier ?: 1].width;
}

static inline int64_t tier_scale(int64_t kb, int64_t room)
{
	return (double)kb * room / USUAL_ROOM_KB;
}
