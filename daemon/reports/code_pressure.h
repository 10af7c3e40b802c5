/* The busiest programs whose hot code surely does not fit in the instruction cache. */
#pragma once

#include "model/cpu_cache.h"
#include "query/profile.h"

/*
 * Appends the schema's `code_pressure` to `programs` for each, busiest first. It reads samples of
 * execution, whatever the selection's event. If it cannot, it adds nothing: no note and no error.
 */
void code_pressure_describe(struct query *query, const struct selection *selection,
			    json_object *programs);
/* The same, from a profile with CODE_FOOTPRINT_DETAILS. */
void code_pressure_of_profile(const struct profile *profile, struct cpu_cache cache,
			      json_object *programs);
