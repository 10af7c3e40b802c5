#include "analysis/footprint.h"

#include <math.h>
#include <stdbool.h>

#include "common/containers.h"

/* The width of a bound, in standard deviations of a count. */
#define SIGMAS 2.5
/* A block with this many samples is judged by its own count. */
#define WELL_SAMPLED 5
/* How much hotter the blocks seen twice may be than those seen once, in code that runs evenly. */
#define MAX_UNEVENNESS 1.5

struct census {
	double samples, value; /* with the unplaced */
	/* Of the blocks that have exactly so many samples. */
	double blocks_with[WELL_SAMPLED + 1], value_with[WELL_SAMPLED + 1];
};

static struct code_spot *spot_at(const GArray *spots, size_t index)
{
	return &g_array_index(spots, struct code_spot, index);
}

static int by_place(const void *left, const void *right)
{
	const struct code_spot *a = left, *b = right;

	return COMPARE(a->space, b->space) ?: COMPARE(a->offset, b->offset);
}

static int heaviest_first(const void *left, const void *right)
{
	const struct code_spot *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: by_place(a, b);
}

GArray *footprint_blocks(const GArray *spots, uint64_t block_size)
{
	GArray *blocks = g_array_copy((GArray *)spots);
	size_t count = 0;

	g_array_sort(blocks, by_place);
	for (size_t i = 0; i < blocks->len; i++) {
		struct code_spot spot = *spot_at(blocks, i);
		struct code_spot *block = count ? spot_at(blocks, count - 1) : NULL;

		spot.offset -= spot.offset % block_size;
		if (block && by_place(block, &spot) == 0) {
			block->samples += spot.samples;
			block->value += spot.value;
		} else {
			*spot_at(blocks, count++) = spot;
		}
	}
	g_array_set_size(blocks, count);
	g_array_sort(blocks, heaviest_first);
	return blocks;
}

static struct census take_census(const GArray *blocks, struct code_spot unplaced)
{
	struct census census = { .samples = unplaced.samples, .value = unplaced.value };

	STRUCTS_FOR_EACH(const struct code_spot, block, i, blocks) {
		census.samples += block->samples;
		census.value += block->value;
		if (block->samples <= WELL_SAMPLED) {
			census.blocks_with[block->samples]++;
			census.value_with[block->samples] += block->value;
		}
	}
	return census;
}

static double fewest_likely(double count)
{
	return MAX(count - SIGMAS * sqrt(count), 0);
}

static double most_likely(double count)
{
	return pow(sqrt(count + 1) + SIGMAS / 2, 2);
}

/*
 * How many of the lightest blocks with at least `samples` hold no more than `spare` in all. Some
 * are the lightest by chance, so each is taken to hold `sigmas` more than it seems to.
 */
static size_t count_lightest(const GArray *blocks, uint64_t samples, double sigmas, double spare)
{
	size_t count = 0;

	for (size_t i = blocks->len; i-- && spare >= 0;) {
		const struct code_spot *block = spot_at(blocks, i);

		if (block->samples < samples)
			continue;
		spare -= block->value * (1 + sigmas / sqrt(block->samples));
		count += spare >= 0;
	}
	return count;
}

/*
 * How many blocks, sampled or among the `unseen`, remain once the coldest that hold `spare` are
 * left out. After Good and Turing, the blocks with r samples really hold as much as those with
 * r + 1 seem to.
 */
static size_t count_hot(const GArray *blocks, const struct census *census, double unseen,
			double sigmas, double spare)
{
	double left = blocks->len + unseen;

	for (int r = 0; r < WELL_SAMPLED; r++) {
		double count = r ? census->blocks_with[r] : unseen;
		double value = census->value_with[r + 1];

		if (value > spare)
			return MAX(ceil(left - count * spare / value), 1);
		left -= count;
		spare -= value;
	}
	return MAX(round(left) - count_lightest(blocks, WELL_SAMPLED, sigmas, spare), 1);
}

/* Chao's bound: the more blocks are seen once for each that is seen twice, the more are unseen. */
static double count_unseen(double once, double twice)
{
	return once > 0 ? once * once / (2 * twice) : 0;
}

/* Chao's bound is near the truth only if the rarely sampled blocks are about equally hot. */
static bool rare_blocks_are_even(const struct census *census)
{
	const double *with = census->blocks_with;

	if (!with[1] || !with[2] || !with[3])
		return false;
	return 3 * with[3] / with[2] *
		       (1 + SIGMAS * sqrt(1 / with[1] + 4 / with[2] + 1 / with[3])) <=
	       MAX_UNEVENNESS * 2 * with[2] / with[1];
}

struct footprint_size footprint_measure(const GArray *blocks, struct code_spot unplaced,
					double share)
{
	struct census census = take_census(blocks, unplaced);
	double once = census.blocks_with[1], twice = census.blocks_with[2];
	/* The samples that fall outside the share, and what one is worth. */
	double cold = (1 - share) * census.samples, worth = census.value / MAX(census.samples, 1);
	double spare = cold * worth - unplaced.value;
	double surely_spare = fewest_likely(cold) * worth - unplaced.value;
	struct footprint_size size = { 0 };

	if (!blocks->len)
		return size;
	size.at_least =
		MAX(blocks->len - count_lightest(blocks, 1, 0, most_likely(cold) * worth), 1) +
		count_unseen(fewest_likely(once) - most_likely(cold), most_likely(twice));
	if (surely_spare > census.value_with[1])
		size.enough = count_hot(blocks, &census, 0, SIGMAS, surely_spare);
	/*
	 * Either the sampled blocks seem to hold the share, or the unseen can be counted. They
	 * cannot if much is unplaced: the history folds the smallest entries, which Chao's bound
	 * rests on.
	 */
	if ((surely_spare > 0 && spare > census.value_with[1]) ||
	    (spare >= cold * worth / 2 && rare_blocks_are_even(&census)))
		size.estimate =
			MAX(count_hot(blocks, &census, count_unseen(once, twice + 1), 1, spare),
			    size.at_least);
	return size;
}

size_t footprint_covering(const GArray *blocks, double share)
{
	double total = take_census(blocks, (struct code_spot){ 0 }).value;

	return blocks->len - count_lightest(blocks, 1, 0, round(total - share * total));
}

double footprint_unseen(const GArray *blocks)
{
	uint64_t samples = 0, alone = 0;

	STRUCTS_FOR_EACH(const struct code_spot, block, i, blocks) {
		samples += block->samples;
		alone += block->samples == 1;
	}
	return samples ? (double)alone / samples : 1;
}

size_t footprint_crowded(const GArray *lines, size_t count, uint64_t line_size, unsigned int sets,
			 unsigned int ways)
{
	g_autofree size_t *in_set = g_new0(size_t, sets);
	size_t crowded = 0;

	for (size_t i = 0; i < count; i++)
		in_set[spot_at(lines, i)->offset / line_size % sets]++;
	for (size_t set = 0; set < sets; set++)
		crowded += in_set[set] > ways ? in_set[set] : 0;
	return crowded;
}
