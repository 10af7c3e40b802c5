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
	/* The caller's to set, in a table that shows the hottest of each group. */
	uint64_t group;
	int64_t samples;
};

struct series_limits {
	unsigned int shown;
	unsigned int kept; /* at least twice as many as can be shown */
	/* Each group's hottest are shown too, however cold, up to `shown_for_groups` in all. */
	unsigned int shown_in_group;
	unsigned int shown_for_groups;
};

struct series_table;

/* Times are nanoseconds on a clock that does not step. */
struct series_table *series_table_create(struct series_limits limits);
void series_table_destroy(struct series_table *table);

/* A series that is returned is the table's, and lasts until the next addition. */

/* Returns NULL if there is no such series, and `value` is too small to start one. */
struct series *series_table_add(struct series_table *table, const char *labels, int64_t value,
				int64_t now);
/* Lets a series be found by a number other than 0. */
void series_table_set_id(struct series_table *table, struct series *series, uint64_t id);
/* Adds without making the labels. Returns NULL if no series has this id. */
struct series *series_table_add_by_id(struct series_table *table, uint64_t id, int64_t value,
				      int64_t now);
/* struct series, in order of their labels. */
GPtrArray *series_table_hottest(struct series_table *table, int64_t now);
