/* How the data of one instruction lies in memory, estimated from a sample of its positions. Pure.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SPREAD_MIN_POSITIONS 8

/* A figure that the positions do not show is 0. */
struct spread {
	uint64_t span; /* bytes, less any wide gaps between regions */
	uint64_t lines;
	uint64_t pages; /* small ones */
	uint64_t stride; /* all the lines lie a multiple of this apart */
	uint64_t alignment; /* nearly all lie a multiple of this power of two from `anchor` */
	uint64_t anchor;
};

/* Sorts the positions. */
struct spread spread_of(uint64_t *positions, size_t count);
