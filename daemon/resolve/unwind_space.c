#include "resolve/unwind_space.h"

#include "bpf/shared/samples.h"
#include "common/containers.h"

/* Tables move aside only while they are likely to find room again. */
#define MOST_WORDS_FOR_MOVING (UNWIND_POOL_WORDS / 8 * 7)

/*
 * The lowest gap that is large enough, counting as free what was last used by `stale`, and tables
 * of up to `movable` words.
 */
static uint32_t first_fit(const GPtrArray *extents, uint32_t words, int64_t stale, uint32_t movable)
{
	uint32_t start = UNWIND_POOL_RESERVED;

	ARRAY_FOR_EACH(const struct unwind_extent, extent, i, extents) {
		if (extent->start - start >= words)
			break;
		if (extent->pinned || (extent->used > stale && extent->words > movable))
			start = extent->start + extent->words;
	}
	return UNWIND_POOL_WORDS - start >= words ? start : 0;
}

/* Only much smaller tables move, so two never push each other out in turn. */
static uint32_t fit_by_moving(const GPtrArray *extents, uint32_t words, int64_t stale)
{
	uint64_t needed = words;
	uint32_t start = 0;

	ARRAY_FOR_EACH(const struct unwind_extent, extent, i, extents)
		needed += extent->used > stale ? extent->words : 0;
	for (uint32_t part = 64; !start && part >= 4 && needed <= MOST_WORDS_FOR_MOVING; part /= 4)
		start = first_fit(extents, words, stale, words / part);
	return start;
}

uint32_t unwind_space_find(const GPtrArray *extents, uint32_t words, int64_t now)
{
	uint32_t start = first_fit(extents, words, INT64_MIN, 0);

	for (int64_t idle = 64 * UNWIND_LEAST_IDLE; !start && idle >= UNWIND_LEAST_IDLE; idle /= 8)
		start = first_fit(extents, words, now - idle, 0);
	return start ?: fit_by_moving(extents, words, now - UNWIND_LEAST_IDLE);
}
