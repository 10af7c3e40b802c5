/* The rows of two profiles, matched by name. */
#pragma once

#include "query/change.h"
#include "query/grouping.h"

enum side {
	BASE,
	TARGET,
	SIDES,
};

struct pair {
	const struct row *rows[SIDES]; /* one may be NULL */
	struct change change;
};

struct comparison {
	struct profile *profiles[SIDES];
	struct grouping *groupings[SIDES];
	struct change total;
	GArray *pairs; /* real changes first, then noise; each from the largest */
};

/* Reads the filters, and the parameters `base` and `target`. */
int comparison_parse(struct query *query, struct selection selections[SIDES]);
/* Fails if nothing was being sampled on one side, since that is not a rate of zero. */
int comparison_create(struct query *query, const struct selection selections[SIDES],
		      const struct keys *keys, struct comparison **comparison);
void comparison_destroy(struct comparison *comparison);
DEFINE_AUTO(comparison, comparison_destroy)

/* The change between any two sums of the sides' samples. A NULL row is a sum of none. */
struct change comparison_measure(const struct comparison *comparison,
				 const struct row *const rows[SIDES]);

/* The `diff` method. */
int diff_report(struct query *query);
