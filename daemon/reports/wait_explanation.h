/* The members of a row of `why` that come from its diagnoses. */
#pragma once

#include "analysis/wait_summary.h"
#include "query/typed_frames.h"

/* Adds the frames that wait_explain() needs the types of. They point into `summary`. */
void wait_list_frames(const struct wait_summary *summary, GPtrArray *frames);

/* Adds `type`, `field`, `cause`, `level`, `evidence`, `advice` and any `threads` and `fields`. */
void wait_explain(const struct wait_summary *summary, const struct typed_frames *typed,
		  uint64_t line_size, json_object *out);
