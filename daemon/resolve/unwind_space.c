#include "resolve/unwind_space.h"

#include "base/containers.h"
#include "bpf/shared.h"

/* The lowest gap that is large enough, counting as free what was last used by `stale`. */
static uint32_t first_fit(const GPtrArray *extents, uint32_t words, int64_t stale)
{
	uint32_t start = UNWIND_POOL_RESERVED;

	ARRAY_FOR_EACH(const struct unwind_extent, extent, extents) {
		if (extent->start - start >= words)
			break;
		if (extent->used > stale)
			start = extent->start + extent->words;
	}
	return UNWIND_POOL_WORDS - start >= words ? start : 0;
}

uint32_t unwind_space_find(const GPtrArray *extents, uint32_t words, int64_t now)
{
	uint32_t start = first_fit(extents, words, INT64_MIN);

	for (int64_t idle = 64 * UNWIND_LEAST_IDLE; !start && idle >= UNWIND_LEAST_IDLE; idle /= 8)
		start = first_fit(extents, words, now - idle);
	return start;
}
