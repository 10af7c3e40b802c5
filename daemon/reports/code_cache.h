/* This host's first-level instruction cache, and the event that tells most about it. */
#pragma once

#include "query/profile.h"

struct code_cache {
	uint64_t size; /* 0 if the kernel does not say, as on many Arm guests */
	uint64_t line_size; /* 64 if it does not */
	unsigned int sets, ways; /* may be 0 */
};

/* Of the first CPU. */
struct code_cache code_cache_describe(void);

/*
 * Loads the event that was asked for; else l1i-miss if it has samples, else samples of execution.
 * Adds the report's head, with `basis` and a note on what the event can show.
 */
int code_cache_load(struct query *query, unsigned int details, struct profile **profile);
