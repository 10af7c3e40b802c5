/*
 * The `histogram` table: a bucket's sums by process and function, which SQL can read. It is quicker
 * to scan than the cells, but takes several times their room, so it may hold only the largest.
 */
#pragma once

#include "store/dictionary.h"
#include "store/usage.h"

#define HISTOGRAM_ROW_BYTES 28
/* An abridged histogram also has rows that sum up each function over all processes. */
#define HISTOGRAM_WHOLE_HOST 0

struct histogram_row {
	int64_t event;
	int64_t process;
	int64_t symbol;
	int64_t samples;
	int64_t value;
};

GArray *histogram_create(void);
/* Appends the sums of finished cells, times `sign`. */
void histogram_gather(GArray *rows, int64_t process, const struct cells *cells, int sign);
/* Appends a bucket's rows. */
void histogram_load(struct db *db, int64_t bucket, GArray *rows);

/* Each function's sum over the rows that histogram_bound() has seen. Starts as zeros. */
struct host_sums {
	GArray *rows; /* NULL while none has had to be folded */
	guint seen;
};

/*
 * A large host has a hundred times the rows that will be kept, so call this after each process's
 * are gathered. It folds the smallest if there are many. After the last process, call it with
 * `is_last`, which then moves the sums to the end of `rows`.
 */
void histogram_bound(struct dictionary *dictionary, GArray *rows, struct host_sums *sums,
		     bool is_last);

/*
 * Folds the smallest processes and functions if there are over `most` rows, or some are folded
 * already, and returns whether it did. The rows for the whole host are then made from `fullest`,
 * which may be `rows`. A close fit names more functions, and takes more of `most`.
 */
bool histogram_abridge(struct dictionary *dictionary, GArray *rows, guint most,
		       const GArray *fullest, bool wants_close_fit);

void histogram_note_usage(const GArray *rows, struct id_usage *usage);
/* In place of those that the bucket has. */
void histogram_write(struct db *db, int64_t bucket, GArray *rows);
/* Adds rows, which may be negative, to the ones that hold their samples. */
void histogram_amend(struct dictionary *dictionary, int64_t bucket, bool is_abridged,
		     GArray *changes, struct id_usage *usage);
