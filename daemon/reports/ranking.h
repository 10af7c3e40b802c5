/* The rows of `query` and `top`, with the CPU time and the ratios that stand beside them. */
#pragma once

#include "keys/grouping.h"

/* Adds more members to the row at this place in the ranking. */
typedef void ranking_extra(void *context, size_t place, json_object *row);

/*
 * Adds `by`, `rows` and `more_rows` to the query's result, for the first `limit` rows of a sorted
 * grouping. The rows' sums are those of `profile`. `extra` may be NULL.
 */
void ranking_describe(struct query *query, const struct profile *profile,
		      const struct grouping *grouping, size_t limit, ranking_extra *extra,
		      void *context);
