/*
 * Adds up samples and stored rows, one process at a time, and folds them just far enough to fit in
 * a number of bytes. Nothing is written but the rows that folded processes and functions need.
 */
#pragma once

#include "store/cell_blob.h"
#include "store/folding.h"
#include "store/histogram.h"

/* One row for the `detail` table. */
struct packed_process {
	int64_t process;
	int64_t samples;
	GByteArray *cells;
};

struct packed_bucket {
	int level;
	bool is_folded; /* a process too large for memory is folded even at level 0 */
	int64_t bytes; /* roughly, of `processes` */
	GArray *processes; /* struct packed_process */
	GArray *rows; /* struct histogram_row, for histogram_abridge() */
	struct host_sums host; /* while those are being gathered */
	GArray *folded_processes; /* their ids */
	struct id_usage *usage;
};

void packed_bucket_destroy(struct packed_bucket *packed);
DEFINE_AUTO(packed_bucket, packed_bucket_destroy)

struct packing_limits {
	int64_t bytes;
	int least_level;
	int likely_level;
	bool wants_close_fit; /* it will stay this size for long, so more tries are worth it */
	/* How many rows the histogram that shares those bytes may have, at level 0 and above it. */
	guint whole_rows;
	guint folded_rows;
};

struct packing;

/* `event_ids` are the row ids of the events that samples give the index of; it may be NULL. */
struct packing *packing_create(struct dictionary *dictionary, const int64_t *event_ids);
void packing_destroy(struct packing *packing);
DEFINE_AUTO(packing, packing_destroy)

/* The sample must outlive the packing. */
void packing_add_sample(struct packing *packing, const struct sample *sample);
/* The bucket's rows, which are read later. */
void packing_add_bucket(struct packing *packing, int64_t bucket);

/* At FOLDING_MOST it may not fit. */
struct packed_bucket *packing_fit(struct packing *packing, const struct packing_limits *limits);

/*
 * For samples that came late for a bucket, which is folded at `level`: new rows for it, in place
 * of those whose ids are added to `replaced`. `rows` is what changes in its histogram.
 */
struct packed_bucket *packing_amend(struct packing *packing, int64_t bucket, int level,
				    GArray *replaced);
