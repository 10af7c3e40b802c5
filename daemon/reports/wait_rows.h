/* A profile's waits, with a row for each function, source line and cause. */
#pragma once

#include "keys/key_line.h"

struct wait_row {
	GPtrArray *entries; /* the profile's; never empty */
	int64_t samples;
	int64_t value;
	/* Of the same line's samples that have no cause, if they are too few for a row. */
	int64_t unsure_value;
};

/*
 * The costliest first. Where there is no line, each instruction has its own rows. `lines` were made
 * for the profile, which has DETAIL_CAUSE.
 */
GPtrArray *wait_rows_gather(const struct query *query, const struct profile *profile,
			    const struct offset_answers *lines);
