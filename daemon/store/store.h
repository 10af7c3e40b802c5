/* The one writer of the database, which is in the working directory. One thread at a time. */
#pragma once

#include "common/error.h"
#include "model/event_list.h"
#include "model/recording.h"
#include "store/state_dir.h"

struct store;

/*
 * A corrupt file is set aside; one from a newer version is refused. On a full or read-only disk
 * this succeeds, and the writes fail until the disk recovers.
 */
int store_open(struct store **store, const struct event_list *events, const char *boot_id,
	       uint64_t max_bytes, struct error *error);
void store_close(struct store *store);
DEFINE_AUTO(store, store_close)

/* The number of the last batch that is stored. */
uint64_t store_sequence(const struct store *store);

/* Stores these batches as one bucket, or nothing of them. */
int store_write(struct store *store, struct batch *const *batches, size_t count,
		struct error *error);
/* -EFBIG if it cannot fit in its owner's share. */
int store_write_recording(struct store *store, const struct recording *recording,
			  struct error *error);
/* Rolls buckets up, as of the wall-clock time `now`, and deletes what is too old or too much. */
int store_maintain(struct store *store, int64_t now, struct error *error);
/*
 * Adds all that is stored into hourly buckets that never change again: later samples begin new
 * ones, and corrections to these are dropped. -EBUSY if the hour of `now` has had too many.
 */
int store_seal(struct store *store, int64_t now, struct error *error);

/*
 * Makes the database and its directory again if they have been deleted or moved, as each write
 * does first. Fails if nothing can be stored.
 */
int store_check(struct store *store, struct error *error);
/* Whether there is a problem that needs an operator, though storing may go on, and what it is. */
bool store_is_amiss(const struct store *store, struct error *error);

/* The database with its log. Any thread. */
uint64_t store_bytes_on_disk(void);
