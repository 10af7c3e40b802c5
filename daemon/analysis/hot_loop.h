/* The hottest loop of a function, and the way round it that the samples show. */
#pragma once

#include "tables/listing.h"

struct hot_loop {
	GArray *path; /* of uint32_t: the instructions of one round, in the order they run */
	size_t left_out; /* instructions of the loop that lie on other ways round it */
	uint64_t weight; /* of those on the path */
};

/*
 * `weights` has an entry for each instruction. A loop is judged without the loops inside it.
 * NULL if no loop has any weight.
 */
struct hot_loop *hot_loop_find(const struct listing *listing, const uint64_t *weights);
void hot_loop_destroy(struct hot_loop *loop);
DEFINE_AUTO(hot_loop, hot_loop_destroy)

/* The loop as input for llvm-mca. The caller frees it. */
char *hot_loop_assembly(const struct hot_loop *loop, const struct listing *listing);
