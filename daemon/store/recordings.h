/* Recordings in the database: a row each, with blobs that hold every sample in order. */
#pragma once

#include "model/recording.h"
#include "store/cells.h"
#include "store/dictionary.h"

#define TIMED_CELL_MEMBERS 10

/* A recording's blob holds `members` in this order, so it must not change. */
union timed_cell {
	struct {
		int64_t time;
		int64_t tid;
		int64_t cpu;
		struct cell cell;
	};
	uint64_t members[TIMED_CELL_MEMBERS];
};

/* Roughly what it would add to a database that had none of its names and stacks. */
int64_t recordings_estimate(const struct recording *recording);

/* The id of the stored one with the same name and owner, or 0. */
int64_t recordings_find_by_name(struct db *db, const struct recording *recording);
/* These two work within the caller's transaction. One of the same name and owner is replaced. */
void recordings_write(struct dictionary *dictionary, const struct recording *recording);
void recordings_delete(struct db *db, int64_t id);

/* A new array of union timed_cell. */
GArray *recordings_load(struct db *db, int64_t id);
