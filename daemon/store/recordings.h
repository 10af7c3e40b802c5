/* Recordings in the database: a row each, with one blob that holds every sample in order. */
#pragma once

#include "model/recording.h"
#include "store/cells.h"
#include "store/dictionary.h"

struct timed_cell {
	struct cell cell;
	int64_t time;
	uint32_t tid;
	uint32_t cpu;
};

/* Roughly what it would add to a database that had none of its names and stacks. */
int64_t recordings_estimate(const struct recording *recording);

/* The id of the stored one with the same name and owner, or 0. */
int64_t recordings_find_by_name(struct db *db, const struct recording *recording);
/* These two work within the caller's transaction. One of the same name and owner is replaced. */
void recordings_write(struct dictionary *dictionary, const struct recording *recording);
void recordings_delete(struct db *db, int64_t id);

/* A new array of struct timed_cell. */
GArray *recordings_load(struct db *db, int64_t id);
