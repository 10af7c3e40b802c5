#include "analysis/footprint.h"

#include "common/containers.h"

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

size_t footprint_covering(const GArray *blocks, unsigned int percent)
{
	unsigned __int128 total = 0, held = 0;
	size_t count = 0;

	for (size_t i = 0; i < blocks->len; i++)
		total += spot_at(blocks, i)->value;
	while (count < blocks->len && held * 100 < total * percent)
		held += spot_at(blocks, count++)->value;
	return count;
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
