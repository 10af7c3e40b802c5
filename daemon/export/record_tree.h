/*
 * Folds a profile's entries into a limited number of records. Under each set of labels are its
 * objects, their functions, and those functions' stacks. What has no room for a record of its own
 * is counted in the nearest record above it, so every set's total holds.
 */
#pragma once

#include "export/label_sets.h"

struct labelled_sample {
	struct sample sample; /* only its leaf, stack, value and `folded` */
	const struct label_set *labels;
};

/* There is always room for one record for each set of labels. */
struct record_room {
	size_t records;
	size_t bytes; /* as pprof, roughly */
};

/* The values that lost these. */
struct record_losses {
	int64_t callers;
	int64_t function; /* part of the former */
};

struct record_tree;

/* The profile and the sets must outlast it. It is not whole if the query's allowance is spent. */
struct record_tree *record_tree_create(struct query *query, const struct profile *profile,
				       const struct label_sets *sets);
void record_tree_destroy(struct record_tree *tree);
DEFINE_AUTO(record_tree, record_tree_destroy)

/* Returns struct labelled_sample, each with a value above 0. Their symbols last as long as the
 * tree. */
GPtrArray *record_tree_fold(struct record_tree *tree, struct record_room room,
			    struct record_losses *losses);
