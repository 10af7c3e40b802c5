/*
 * Counters for an open-ended set of labels, in bounded memory. Only the hottest are shown, but many
 * more are counted, so one that returns shows what it counted meanwhile. No counter ever shows less
 * than it once did, even if it was forgotten in between.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct series {
	char *labels;
	uint64_t id; /* 0 for none */
	int64_t shown; /* what to show: it never falls */
	int64_t value; /* a correction can take some back */
	double heat; /* recent growth, as of `cooled` */
	int64_t cooled;
	int64_t heated; /* when it last changed */
	bool is_listed;
};

struct series_table;

/* Times are nanoseconds on a clock that does not step. */
struct series_table *series_table_create(unsigned int max_shown, unsigned int max_kept);
void series_table_destroy(struct series_table *table);

void series_table_add(struct series_table *table, const char *labels, int64_t value, int64_t now);
/* Lets the series with these labels, if there is one, be found by a number other than 0. */
void series_table_set_id(struct series_table *table, const char *labels, uint64_t id);
/* Adds without making the labels. Returns whether a series has this id. */
bool series_table_add_by_id(struct series_table *table, uint64_t id, int64_t value, int64_t now);
/* struct series, in order of their labels. They are the table's, until the next addition. */
GPtrArray *series_table_hottest(struct series_table *table, int64_t now);
