/*
 * The batches in memory, and the thread that stores them a bucket at a time. While the database
 * cannot be written they wait here, up to a limit. Event-loop thread only.
 */
#pragma once

#include "common/pool.h"
#include "query/query.h"
#include "store/store.h"

struct history;

/* `store` must outlive it. Stored batches stay for `top`, or for `wanted_for` if that is longer. */
struct history *history_create(struct store *store, int64_t interval, int64_t wanted_for);
/* Stores whatever is left, and frees it. */
int history_finish(struct history *history, struct error *error);

/* Takes the batch. */
void history_add(struct history *history, struct batch *batch);
/* Has the writer check that the store's files exist, as it does after each write. */
void history_review(struct history *history);

/* Shared with the writer, which fills in the outcome and then sets `done`. Counted by reference. */
struct recording_write {
	struct recording recording;
	int result;
	struct error error;
	atomic_bool done;
	int wake;
};

/* Takes over the recording's name and samples. The eventfd `wake` is written to after `done`. */
struct recording_write *history_store_recording(struct history *history,
						const struct recording *recording, int wake);
void recording_write_unref(struct recording_write *write);

/* Shared with the writer in the same way, but it must outlive the history. */
struct seal_write {
	int64_t end; /* of the newest batch, which must end its bucket */
	int result;
	struct error error;
	atomic_bool done;
	int wake;
};

/* Stores all the batches, and then does store_seal(). */
void history_seal(struct history *history, struct seal_write *write);

/* References to the batches, oldest first. */
GPtrArray *history_snapshot(const struct history *history);
/* Fills in how storing is going. */
void history_report(struct history *history, struct health *health);
struct pool_progress history_writer_progress(struct history *history);
/* Changes the `wanted_for` that it was created with. */
void history_keep_for(struct history *history, int64_t wanted_for);
