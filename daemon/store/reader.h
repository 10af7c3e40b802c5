/*
 * One consistent view of the database, for one query on one thread. After a failure its functions
 * return nothing, so check reader_result() at the end. What they return lasts as long as it does.
 */
#pragma once

#include "common/error.h"
#include "model/recording.h"

struct reader;

struct stored_event {
	int64_t id;
	struct event event;
};

struct stored_process {
	int64_t id;
	struct process *process;
};

struct stored_bucket {
	int64_t id;
	int64_t parent; /* 0 for none */
	int64_t start;
	int64_t end;
	int64_t width; /* of its tier; 0 for the first */
	bool finest;
	bool folded;
	bool is_open; /* more will be added to it */
	bool is_sealed; /* no correction will change it, or any before it */
	bool is_abridged; /* its histogram has only the largest rows */
	bool has_fuller_cells;
	int folding; /* a level of store/folding.h */
	struct coverage coverage;
};

struct stored_recording {
	int64_t id;
	struct recording recording; /* with no samples */
	int64_t event_ids[RECORDING_MAX_EVENTS];
};

/* Reading stops at `deadline` on the monotonic clock, so that no reader holds the log for long. */
struct reader *reader_open(int64_t deadline);
/* Why the database could not be opened, so that it reads as empty; or NULL. */
const char *reader_absence(const struct reader *reader);
void reader_close(struct reader *reader);
int reader_result(const struct reader *reader, struct error *error);

/* The number of the last batch that this view holds. */
uint64_t reader_sequence(struct reader *reader);
/* The start of the oldest bucket; 0 if there is none. */
int64_t reader_oldest(struct reader *reader);

/* The caller frees these arrays. Events come with the most recently begun first. */
GArray *reader_events(struct reader *reader);
/* Of every tier, the narrowest first, those that overlap the range and have this event. */
GArray *reader_buckets(struct reader *reader, int64_t event, int64_t since, int64_t until);
/* With this id; if that is 0, with this pid, which if `inner` is in any inner namespace. */
GArray *reader_processes(struct reader *reader, uint64_t id, uint32_t pid, bool inner);
/* When the daemon first ran in each boot (int64_t), the latest first. */
GArray *reader_boots(struct reader *reader);
/* The id of the last boot that began by then, else of the first; or NULL. The caller frees it. */
char *reader_boot_id(struct reader *reader, int64_t time);
/* From names to times, as ID_KEYs. */
GHashTable *reader_marks(struct reader *reader, uint32_t owner);

/* struct stored_recording, oldest first. The array is the reader's. */
const GPtrArray *reader_recordings(struct reader *reader, uint32_t owner);

struct scan {
	int64_t event;
	int64_t process; /* a row's id, or 0 for all */
	unsigned int details; /* enum detail: what the samples must have at least */
	/* If functions are all that is asked for, the largest will do. Totals are the same. */
	bool is_brief;
	/* With DETAIL_STACK: a sample that was split comes twice, marked as each half. */
	bool takes_both_halves;
	/* Optional, with DETAIL_PROCESS: spares unpacking the samples of other processes. */
	bool (*wants)(void *context, struct process *process);
	/* Optional: whether to unpack a bucket's cell with these figures. It may change them. */
	bool (*picks)(void *context, int64_t *samples, int64_t *value);
	/* A sample and its stack last only for the call, and all else as long as the reader. */
	void (*take)(void *context, const struct sample *sample);
	void *context;
};

void reader_scan(struct reader *reader, const struct stored_bucket *bucket,
		 const struct scan *scan);
/* Each sample has its own time. */
void reader_scan_recording(struct reader *reader, int64_t recording, const struct scan *scan);
/* Whether it has read so many names, or so much evidence, that it left the later ones out. */
bool reader_has_folded_names(const struct reader *reader);
