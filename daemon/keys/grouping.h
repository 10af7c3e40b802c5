/* A profile's entries gathered into rows by some keys. */
#pragma once

#include "keys/key.h"

struct row {
	GBytes *identity; /* equal for the same row of another profile; empty for "other" */
	const struct sample *example; /* NULL for "other" */
	int64_t samples;
	int64_t value;
	int64_t timed_value; /* of the entries that have a latency */
	double latency_sum; /* each times its entry's value */
};

/* Adds an entry to the sums, or with a `sign` of -1 takes it out. */
void row_count(struct row *row, const struct sample *entry, int sign);
/* Adds its mean latency, or null. `row` may be NULL. */
void row_describe_latency(const struct row *row, const char *member, json_object *out);

struct grouping {
	const struct profile *profile;
	struct keys keys;
	void *states[MAX_KEYS];
	size_t prepared;
	GPtrArray *rows; /* largest first */
	GPtrArray *row_of_entry; /* by the index of the profile's entries */
};

/* The profile must have the keys' details, and outlive the result. */
int grouping_create(struct query *query, const struct profile *profile, const struct keys *keys,
		    struct grouping **grouping);
void grouping_destroy(struct grouping *grouping);
DEFINE_AUTO(grouping, grouping_destroy)

/* Orders the rows again after their values have been changed. */
void grouping_sort(struct grouping *grouping);

/* Adds the keys' members of one row. */
void grouping_describe_row(const struct grouping *grouping, const struct row *row,
			   json_object *out);
/*
 * Adds `by`, `rows` and `more_rows`, with shares of `total`, and returns `rows`: one for each of
 * the first `limit` rows that have samples.
 */
json_object *grouping_describe(const struct grouping *grouping, size_t limit, int64_t total,
			       json_object *out);
