/* Sets each process's events against the work that it did, so that busy is not mistaken for bad. */
#pragma once

#include "keys/grouping.h"

/*
 * Adds `instructions`, `cycles`, `ipc` and `per_kilo_instruction` to `rows`, which describe the
 * grouping's first rows over the range of `profile`. It does nothing unless each row is a whole
 * process and instructions were counted, but to note why a host with counters did not count them.
 */
void ratios_add(struct query *query, const struct profile *profile, const struct grouping *grouping,
		json_object *rows);
