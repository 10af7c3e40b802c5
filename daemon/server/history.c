#include "server/history.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/pool.h"

#define TOP_RANGE (30 * NS_PER_S)
#define SPARE_RANGE (2 * NS_PER_S)
#define MAX_RECENT_BATCHES 256
#define MAX_WAITING_BYTES (96 << 20)
#define MAX_WAITING_BATCHES 3600
/* A bucket ends early rather than hold more than this in memory. */
#define MAX_OPEN_BYTES (32 << 20)
/* The oldest stored batches go while all the samples in memory take more than this. */
#define MAX_RECENT_BYTES (16 << 20)
/* And they lose their stacks, while those of the stored ones take more than this. */
#define MAX_RECENT_STACK_BYTES (6 << 20)
/* How much more they may take for a scraper's profiles. */
#define FOR_SCRAPES 8
#define TRIM_EVERY (60 * NS_PER_S)

struct history {
	struct store *store; /* the writer's alone */
	int64_t trimmed_at; /* likewise */
	struct pool *writer;
	int64_t interval;
	int64_t wanted_for;
	GQueue batches;
	int64_t bucket_start; /* 0 between buckets */
	size_t open_bytes;
	uint64_t dropped;
	_Atomic uint64_t stored; /* the sequence number of the last batch that the writer stored */

	pthread_mutex_t lock; /* guards what follows */
	struct error failure;
	struct error warning; /* a fault that does not stop the writes */
};

/* With no member set, the writer checks that the store's files exist. */
struct task {
	GPtrArray *batches;
	struct seal_write *seal; /* only with `batches` */
	struct recording_write *recording;
};

static void report_write(struct history *history, int result, const struct error *error)
{
	pthread_mutex_lock(&history->lock);
	if (result < 0 && !history->failure.text[0])
		log_line("cannot store samples, which wait in memory until this is mended: %s",
			 error->text);
	if (result == 0 && history->failure.text[0])
		log_line("storing has resumed");
	history->failure = result < 0 ? *error : (struct error){ "" };
	history->stored = store_sequence(history->store);
	pthread_mutex_unlock(&history->lock);
}

static int write_bucket(struct history *history, struct batch **batches, size_t count,
			struct error *error)
{
	int64_t end = batches[count - 1]->end;
	int result = store_write(history->store, batches, count, error);

	if (result < 0)
		return result;
	/* A rollup takes seconds and much memory, so these are let go first. */
	history->stored = store_sequence(history->store);
	for (size_t i = 0; i < count; i++)
		batch_unref(g_steal_pointer(&batches[i]));
	return store_maintain(history->store, end, error);
}

/* Whole buckets' batches, some of which may be stored by now. */
static void write_buckets(struct history *history, GPtrArray *list)
{
	struct batch **batches = (struct batch **)list->pdata;
	struct error error;
	int result = 0;

	for (guint first = 0, at = 0; at < list->len && result == 0; at++) {
		if (!batches[at]->ends_bucket && at + 1 < list->len)
			continue;
		if (batches[at]->sequence > store_sequence(history->store))
			result = write_bucket(history, batches + first, at + 1 - first, &error);
		first = at + 1;
	}
	report_write(history, result, &error);
	if (clock_monotonic() - history->trimmed_at > TRIM_EVERY) {
		history->trimmed_at = clock_monotonic();
		malloc_trim(0); /* what a large query or a rollup freed */
	}
}

static void check_store(struct history *history)
{
	struct error error = { "" };
	int result = store_check(history->store, &error);

	/* Only a write shows that a failure is over. */
	if (result < 0) {
		report_write(history, result, &error);
		return;
	}
	if (!store_is_amiss(history->store, &error))
		error.text[0] = '\0';
	pthread_mutex_lock(&history->lock);
	if (error.text[0] && !g_str_equal(error.text, history->warning.text))
		log_line("%s", error.text);
	history->warning = error;
	pthread_mutex_unlock(&history->lock);
}

static void recording_write_clear(void *element)
{
	struct recording_write *write = element;

	g_array_unref(write->recording.samples);
	g_free(write->recording.name);
}

void recording_write_unref(struct recording_write *write)
{
	g_atomic_rc_box_release_full(write, recording_write_clear);
}

static void seal_store(struct history *history, struct seal_write *write)
{
	int wake = write->wake;

	/* Only this thread changes `failure`, so it may read it without the lock. */
	if (history->failure.text[0])
		write->result = error_set(&write->error, EIO, "cannot store the last samples: %s",
					  history->failure.text);
	else
		write->result = store_seal(history->store, write->end, &write->error);
	write->done = true;
	eventfd_write(wake, 1);
}

/* On the writer's thread. */
static void run_task(void *element, void *context)
{
	g_autofree struct task *task = element;
	struct history *history = context;
	struct recording_write *write = task->recording;

	if (write) {
		write->result =
			store_write_recording(history->store, &write->recording, &write->error);
		write->done = true;
		eventfd_write(write->wake, 1);
		recording_write_unref(write);
		return;
	}
	if (task->batches) {
		write_buckets(history, task->batches);
		g_ptr_array_unref(task->batches);
	}
	if (task->seal)
		seal_store(history, task->seal);
	check_store(history);
}

static void push(struct history *history, struct task task)
{
	pool_push(history->writer, g_memdup2(&task, sizeof(task)));
}

struct recording_write *history_store_recording(struct history *history,
						const struct recording *recording, int wake)
{
	struct recording_write *write = g_atomic_rc_box_new0(struct recording_write);

	write->recording = *recording;
	write->wake = wake;
	push(history, (struct task){ .recording = model_ref(write) });
	return write;
}

static GPtrArray *batches_after(const struct history *history, uint64_t sequence)
{
	GPtrArray *batches = g_ptr_array_new_with_free_func((GDestroyNotify)batch_unref);

	for (const GList *link = history->batches.head; link; link = link->next)
		if (((const struct batch *)link->data)->sequence > sequence)
			g_ptr_array_add(batches, model_ref(link->data));
	return batches;
}

struct weight {
	size_t samples; /* the bytes of all, without their stacks */
	size_t waiting; /* of the batches that are not stored, with theirs */
};

static struct weight weigh(const struct batch *batch, uint64_t stored)
{
	return (struct weight){ batch_bytes(batch) - batch->stack_bytes,
				batch->sequence > stored ? batch_bytes(batch) : 0 };
}

static struct weight weigh_all(const struct history *history, uint64_t stored)
{
	struct weight sum = { 0 };

	for (const GList *link = history->batches.head; link; link = link->next) {
		sum.samples += weigh(link->data, stored).samples;
		sum.waiting += weigh(link->data, stored).waiting;
	}
	return sum;
}

static void drop_oldest(struct history *history, uint64_t stored, struct weight *held)
{
	AUTO(batch) *batch = g_queue_pop_head(&history->batches);

	held->samples -= weigh(batch, stored).samples;
	held->waiting -= weigh(batch, stored).waiting;
	for (guint i = 0; batch->sequence > stored && i < batch->samples->len; i++)
		history->dropped += g_array_index(batch->samples, struct sample, i).samples;
}

static void drop_stacks_beyond(struct history *history, uint64_t stored, size_t most)
{
	size_t bytes = 0;

	for (GList *link = history->batches.tail; link; link = link->prev) {
		struct batch *batch = link->data;

		bytes += batch->sequence <= stored ? batch->stack_bytes : 0;
		if (bytes > most && batch->stack_bytes) {
			link->data = batch_without_stacks(batch);
			batch_unref(batch);
		}
	}
}

static void drop_unneeded(struct history *history, int64_t now)
{
	size_t scale = history->wanted_for ? FOR_SCRAPES : 1;
	uint64_t stored = history->stored;
	struct weight held = weigh_all(history, stored);
	const struct batch *oldest;

	while ((oldest = g_queue_peek_head(&history->batches)) && oldest->sequence <= stored &&
	       (ABS(now - oldest->end) > MAX(TOP_RANGE, history->wanted_for) + SPARE_RANGE ||
		history->batches.length > MAX_RECENT_BATCHES ||
		held.samples > scale * MAX_RECENT_BYTES))
		drop_oldest(history, stored, &held);
	while (history->batches.length > 1 &&
	       (held.waiting > MAX_WAITING_BYTES || history->batches.length > MAX_WAITING_BATCHES))
		drop_oldest(history, stored, &held);
	drop_stacks_beyond(history, stored, scale * MAX_RECENT_STACK_BYTES);
}

static void push_unstored(struct history *history)
{
	push(history, (struct task){ .batches = batches_after(history, history->stored) });
}

void history_add(struct history *history, struct batch *batch)
{
	struct batch *previous = g_queue_peek_tail(&history->batches);

	/* A step of the clock ends the bucket. The writer does not have `previous` yet. */
	if (history->bucket_start && previous && previous->end != batch->start) {
		previous->ends_bucket = true;
		history->bucket_start = 0;
	}
	if (!history->bucket_start) {
		history->bucket_start = batch->start;
		history->open_bytes = 0;
	}
	history->open_bytes += batch_bytes(batch);
	batch->ends_bucket |=
		batch->end / history->interval != history->bucket_start / history->interval ||
		history->open_bytes > MAX_OPEN_BYTES;
	g_queue_push_tail(&history->batches, batch);
	if (batch->ends_bucket)
		history->bucket_start = 0;
	if (batch->ends_bucket && pool_backlog(history->writer) < 2)
		push_unstored(history);
	drop_unneeded(history, batch->end);
}

void history_seal(struct history *history, struct seal_write *write)
{
	push(history,
	     (struct task){ .batches = batches_after(history, history->stored), .seal = write });
}

void history_review(struct history *history)
{
	if (!pool_backlog(history->writer))
		push(history, (struct task){ 0 });
}

GPtrArray *history_snapshot(const struct history *history)
{
	return batches_after(history, 0);
}

void history_report(struct history *history, struct health *health)
{
	health->lost_to_backlog = history->dropped;
	pthread_mutex_lock(&history->lock);
	health->store_failure = history->failure.text[0] ? history->failure : history->warning;
	pthread_mutex_unlock(&history->lock);
}

struct pool_progress history_writer_progress(struct history *history)
{
	return pool_progress(history->writer);
}

void history_keep_for(struct history *history, int64_t wanted_for)
{
	history->wanted_for = wanted_for;
}

struct history *history_create(struct store *store, int64_t interval, int64_t wanted_for)
{
	struct history *history = g_new(struct history, 1);

	*history = (struct history){ .store = store,
				     .writer = pool_create(1, run_task, history),
				     .interval = interval,
				     .wanted_for = wanted_for,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .stored = store_sequence(store) };
	return history;
}

int history_finish(struct history *history, struct error *error)
{
	int result = 0;

	push_unstored(history);
	pool_destroy(history->writer);
	if (history->failure.text[0])
		result = error_set(error, EIO, "cannot store the last samples: %s",
				   history->failure.text);
	g_queue_clear_full(&history->batches, (GDestroyNotify)batch_unref);
	g_free(history);
	return result;
}
