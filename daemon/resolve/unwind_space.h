/* Which words of BPF's pool each unwind table lies in, and which tables give way to a new one. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/clock.h"

/* A table that has been used this lately gives way only if it can go elsewhere. */
#define UNWIND_LEAST_IDLE (10 * NS_PER_S)

struct unwind_extent {
	uint32_t start;
	uint32_t words;
	int64_t used;
	bool pinned; /* never gives way */
};

/*
 * Where `words` can go, or 0 if nowhere. `extents` holds struct unwind_extent by rising start.
 * Free space is taken first, then that of the longest idle, then that of small tables which
 * split the room that there is. The caller evicts what is in the way.
 */
uint32_t unwind_space_find(const GPtrArray *extents, uint32_t words, int64_t now);
