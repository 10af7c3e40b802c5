/* How many blocks of code (cache lines, or pages) hold most of some samples. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A place in the code, or a block of it. */
struct code_spot {
	uint64_t space; /* whatever `offset` is in */
	uint64_t offset;
	uint64_t samples;
	uint64_t value;
};

/* Gathers spots into blocks of this many bytes: a new array of spots, the heaviest first. */
GArray *footprint_blocks(const GArray *spots, uint64_t block_size);

/* What samples tell of the fewest blocks that hold some share of all that ran. */
struct footprint_size {
	size_t at_least; /* a confidence bound */
	size_t estimate; /* 0 if the samples are too few for one */
	/* So many of the first blocks hold the share, as surely; 0 if even all may not. */
	size_t enough;
};

/* `unplaced` sums the samples that are in none of the blocks, and may have been anywhere. */
struct footprint_size footprint_measure(const GArray *blocks, struct code_spot unplaced,
					double share);

/* How many of the first blocks it takes to hold this share of their own value. */
size_t footprint_covering(const GArray *blocks, double share);

/* The chance that one more sample would fall in a block that has none yet (Good and Turing). */
double footprint_unseen(const GArray *blocks);

/* How many of the first `count` lines fall in a cache set that has more lines than ways. */
size_t footprint_crowded(const GArray *lines, size_t count, uint64_t line_size, unsigned int sets,
			 unsigned int ways);
