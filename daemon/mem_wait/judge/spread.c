#include "mem_wait/judge/spread.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

#include "bpf/shared/mem_wait/recipe.h"
#include "common/containers.h"

/* Fewer may be chance. */
#define TELLING_REPEATS 3
/* A gap this many times as wide as most lies between two regions. */
#define WIDE_GAP 8
#define ALIGNED_PERCENT 85

/* The positions that fall in the same block of some size. */
struct visits {
	size_t blocks, once, twice, repeats;
};

DEFINE_NUMBER_ORDER(rising, uint64_t)

static struct visits count_visits(const uint64_t *positions, size_t count, uint64_t block_size)
{
	struct visits visits = { 0 };

	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1;
		     end < count && positions[end] / block_size == positions[first] / block_size;)
			end++;
		visits.blocks++;
		visits.once += end - first == 1;
		visits.twice += end - first == 2;
	}
	visits.repeats = count - visits.blocks;
	return visits;
}

/* Chao's estimate: the more blocks were seen once for each seen twice, the more are unseen. */
static uint64_t estimate_blocks(struct visits visits)
{
	return visits.blocks + visits.once * (MAX(visits.once, 1) - 1) / (2 * visits.twice + 2);
}

/* Whether they repeat more than would visits spread evenly over `blocks`, which may be 0. */
static bool exceeds_chance(struct visits visits, uint64_t blocks)
{
	size_t count = visits.blocks + visits.repeats;

	return visits.repeats >= TELLING_REPEATS + (blocks ? 3 * count * count / (2 * blocks) : 0);
}

/* Leaves one position for each line, at its start. Returns how many. */
static size_t keep_lines(uint64_t *positions, size_t count)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		uint64_t line = positions[i] - positions[i] % CACHE_LINE;

		if (!kept || line != positions[kept - 1])
			positions[kept++] = line;
	}
	return kept;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

static void measure_gaps(const uint64_t *lines, size_t count, struct spread *spread)
{
	g_autofree uint64_t *gaps = g_new(uint64_t, count - 1);
	size_t kept = 0;

	for (size_t i = 1; i < count; i++)
		gaps[i - 1] = lines[i] - lines[i - 1];
	qsort(gaps, count - 1, sizeof(*gaps), rising);
	for (; kept < count - 1 && gaps[kept] / WIDE_GAP <= gaps[(count - 2) * 7 / 8]; kept++) {
		spread->span += gaps[kept];
		spread->stride = common_divisor(gaps[kept], spread->stride);
	}
	/* Each region reaches about a gap beyond its last line. */
	spread->span += spread->span / MAX(kept, 1) * (count - kept);
}

static uint64_t alignment_from(const uint64_t *lines, size_t count, uint64_t anchor)
{
	size_t with_zeros[64] = { 0 }, aligned = 0;
	int zeros = 63;

	for (size_t i = 0; i < count; i++)
		with_zeros[__builtin_ctzll((lines[i] - anchor) | UINT64_C(1) << 32)]++;
	while ((aligned += with_zeros[zeros]) * 100 < count * ALIGNED_PERCENT)
		zeros--;
	return UINT64_C(1) << zeros;
}

static void find_alignment(const uint64_t *lines, size_t count, struct spread *spread)
{
	/* One anchor might be a stray. */
	for (size_t i = 1; i <= 2; i++) {
		uint64_t anchor = lines[count * i / 3];
		uint64_t alignment = alignment_from(lines, count, anchor);

		if (alignment > spread->alignment) {
			spread->alignment = alignment;
			spread->anchor = anchor;
		}
	}
}

struct spread spread_of(uint64_t *positions, size_t count)
{
	struct spread spread = { 0 };
	struct visits lines, pages;

	if (count < SPREAD_MIN_POSITIONS)
		return spread;
	qsort(positions, count, sizeof(*positions), rising);
	lines = count_visits(positions, count, CACHE_LINE);
	pages = count_visits(positions, count, SMALLEST_PAGE);
	count = keep_lines(positions, count);
	if (count >= SPREAD_MIN_POSITIONS) {
		measure_gaps(positions, count, &spread);
		find_alignment(positions, count, &spread);
	}
	spread.pages = spread.span / MAX(spread.stride, SMALLEST_PAGE);
	if (exceeds_chance(pages, spread.pages))
		spread.pages = MIN(estimate_blocks(pages), MAX(spread.pages, pages.blocks));
	/* Only a page with several lines in use shows that the span is filled. */
	if (spread.stride > CACHE_LINE || pages.repeats >= lines.repeats + TELLING_REPEATS)
		spread.lines = spread.span / MAX(spread.stride, CACHE_LINE);
	if (exceeds_chance(lines, spread.lines))
		spread.lines = MAX(MIN(estimate_blocks(lines), spread.lines ?: UINT64_MAX), count);
	return spread;
}
