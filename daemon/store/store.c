#include "store/store.h"

#include "common/containers.h"
#include "common/log.h"
#include "store/buckets.h"
#include "store/db_files.h"
#include "store/recordings.h"
#include "store/rollup.h"
#include "store/shrink.h"
#include "store/state_dir.h"
#include "store/sweep.h"

/* The log holds a transaction or two between checkpoints. */
#define LOG_SHARE 4
#define MAX_LOG_BYTES (16 << 20)
#define USUAL_LOG_BYTES (1 << 20)
#define LEAST_FILE_SHARE 4
#define NO_SPAN INT64_MIN
#define MARKS_FOR_EACH_OWNER 1000
/* Each makes an hourly bucket, whose rows are never trimmed. */
#define SEALS_IN_AN_HOUR 4

struct store {
	struct state_dir dir;
	struct db db;
	struct db_files files; /* while `db` is open */
	const struct event_list *events;
	char *boot_id;
	uint64_t max_bytes; /* with the log */
	uint64_t max_file_bytes;
	uint64_t sequence;
	uint64_t last_offered; /* a write that failed may have stored this batch all the same */
	/* The last batch that may not be corrected. Not stored: no correction outlives a run. */
	uint64_t sealed;
	struct bucket_policy policy;
	int64_t rolled_span; /* the five minutes that were current at the last rollup */
	struct early_losses losses;
};

static int open_file(struct store *store, struct error *error)
{
	uint64_t log_bytes =
		MIN((store->max_bytes - store->max_file_bytes) / LOG_SHARE, USUAL_LOG_BYTES);

	return db_files_open(&store->files, &store->db, log_bytes, error);
}

static int replace_corrupt_file(struct store *store, struct error *error)
{
	struct error cause = *error;

	db_close(&store->db);
	return db_files_set_aside(cause.text, error) ?: open_file(store, error);
}

static int open_existing(struct store *store, struct error *error)
{
	int result = open_file(store, error);

	if (result < 0)
		return result;
	store->sequence = db_value(&store->db, "SELECT sequence FROM progress");
	return db_result(&store->db, error);
}

int store_open(struct store **opened, const struct event_list *events, const char *boot_id,
	       uint64_t max_bytes, struct error *error)
{
	AUTO(store) *store = g_new0(struct store, 1);
	int result;

	state_dir_init(&store->dir);
	store->max_bytes = max_bytes;
	store->max_file_bytes = max_bytes - MIN(max_bytes / LOG_SHARE, MAX_LOG_BYTES);
	result = open_existing(store, error);
	if (result == -EBADMSG)
		result = replace_corrupt_file(store, error);
	if (result < 0 && (result == -EPROTO || state_dir_disk() == DISK_WRITABLE))
		return result;
	if (result < 0) {
		/*
		 * Each write tries to open it again. The clock in ms is above any sequence number
		 * that an earlier run can have stored.
		 */
		db_close(&store->db);
		store->sequence = clock_wall() / NS_PER_MS;
	}
	store->last_offered = store->sequence;
	store->policy.unswept_bytes = max_bytes;
	store->rolled_span = NO_SPAN;
	store->events = events;
	store->boot_id = g_strdup(boot_id);

	*opened = g_steal_pointer(&store);
	return 0;
}

void store_close(struct store *store)
{
	early_losses_log(&store->losses);
	db_close(&store->db);
	state_dir_clear(&store->dir);
	g_free(store->boot_id);
	g_free(store);
}

uint64_t store_sequence(const struct store *store)
{
	return store->sequence;
}

/* Fills in the row id of each event. */
static void write_coverage(struct store *store, struct dictionary *dictionary, int64_t bucket,
			   struct batch *const *batches, size_t count, int64_t *event_ids)
{
	for (unsigned int event = 0; event < store->events->count; event++) {
		struct coverage sum = { 0 };

		for (size_t i = 0; i < count; i++) {
			sum.covered += batches[i]->coverage[event].covered;
			sum.lost += batches[i]->coverage[event].lost;
			sum.extrapolated += batches[i]->coverage[event].extrapolated;
		}
		event_ids[event] = dictionary_event(dictionary, &store->events->events[event]);
		db_value(&store->db, "INSERT INTO coverage VALUES (?, ?, ?, ?, ?)", bucket,
			 event_ids[event], sum.covered, sum.lost, sum.extrapolated);
	}
}

/* Samples by the bucket that holds the batch that they were taken in. */
struct sorting {
	struct dictionary *dictionary;
	int64_t event_ids[MAX_EVENTS];
	GHashTable *packing_of_sequence; /* NULL if its bucket has been deleted */
	GHashTable *packing_of_bucket;
};

static struct packing *packing_of_bucket(struct sorting *sorting, int64_t bucket)
{
	struct packing *packing = g_hash_table_lookup(sorting->packing_of_bucket, ID_KEY(bucket));

	if (!packing && bucket) {
		packing = packing_create(sorting->dictionary, sorting->event_ids);
		g_hash_table_insert(sorting->packing_of_bucket, ID_KEY(bucket), packing);
	}
	return packing;
}

static struct packing *packing_of_late(struct sorting *sorting, uint64_t sequence)
{
	void *packing;

	if (g_hash_table_lookup_extended(sorting->packing_of_sequence, ID_KEY(sequence), NULL,
					 &packing))
		return packing;
	packing = packing_of_bucket(sorting,
				    db_value(sorting->dictionary->db,
					     "SELECT id FROM bucket WHERE finest AND ? BETWEEN "
					     "first_sequence AND last_sequence "
					     "ORDER BY id DESC LIMIT 1",
					     sequence));
	g_hash_table_insert(sorting->packing_of_sequence, ID_KEY(sequence), packing);
	return packing;
}

static void write_samples(struct store *store, struct dictionary *dictionary, int64_t bucket,
			  struct batch *const *batches, size_t count)
{
	g_autoptr(GHashTable) by_sequence = id_table_create(NULL);
	g_autoptr(GHashTable) by_bucket = id_table_create((GDestroyNotify)packing_destroy);
	struct sorting sorting = { dictionary, { 0 }, by_sequence, by_bucket };
	AUTO(packing) *own = packing_create(dictionary, sorting.event_ids);
	GHashTableIter each;
	void *id, *late;

	write_coverage(store, dictionary, bucket, batches, count, sorting.event_ids);
	for (size_t at = 0; at < count; at++) {
		STRUCTS_FOR_EACH(const struct sample, sample, i, batches[at]->samples) {
			struct packing *packing = NULL;

			if (sample->sequence >= batches[0]->sequence)
				packing = own;
			else if (sample->sequence > store->sealed)
				packing = packing_of_late(&sorting, sample->sequence);
			if (packing)
				packing_add_sample(packing, sample);
		}
	}
	buckets_fill(dictionary, &store->policy, bucket, own);
	for (g_hash_table_iter_init(&each, by_bucket); g_hash_table_iter_next(&each, &id, &late);)
		buckets_amend(dictionary, (intptr_t)id, late);
}

static void write_mark(struct db *db, int64_t bucket, const struct batch *batch)
{
	int64_t owner = batch->mark_owner;

	db_value(db, "UPDATE bucket SET marked = ? WHERE id = ?",
		 owner ? MARKED_BY_USER : MARKED_BY_TRUSTED, bucket);
	db_value(db, "REPLACE INTO mark VALUES (NULL, ?, ?, ?)", owner, batch->mark, batch->end);
	db_value(db,
		 "DELETE FROM mark WHERE id = (SELECT id FROM mark WHERE owner = ? ORDER BY id "
		 "DESC LIMIT 1 OFFSET ?)",
		 owner, MARKS_FOR_EACH_OWNER);
}

/* Files that were set aside count toward the cap, but the database always keeps a share. */
static uint64_t room_for_file(const struct store *store)
{
	uint64_t least = store->max_file_bytes / LEAST_FILE_SHARE;

	return store->max_file_bytes -
	       MIN(state_dir_bytes(".", SET_ASIDE_PREFIX), store->max_file_bytes - least);
}

static uint64_t room_for_log(const struct store *store)
{
	return store->max_bytes - store->max_file_bytes;
}

/* For new names. They go into the log and then the file, and other rows come with them. */
static int64_t room_for_names(const struct store *store)
{
	int64_t left = store->policy.room + room_for_log(store) - store_bytes_on_disk();

	return MAX(left, (int64_t)room_for_log(store) / 2) / 4;
}

static void name_late_pod(void *cgroup, void *pod, void *dictionary)
{
	dictionary_name_pod(dictionary, cgroup, pod);
}

/* Returns whether there was room for its names. */
static bool write_bucket(struct store *store, struct batch *const *batches, size_t count)
{
	const struct batch *first = batches[0], *last = batches[count - 1];
	AUTO(dictionary) *dictionary = dictionary_create(&store->db);
	int64_t bucket = db_insert(
		&store->db,
		"INSERT INTO bucket (tier, start, end, first_sequence, last_sequence, finest) "
		"VALUES (0, ?, ?, ?, ?, 1)",
		first->start, last->end, first->sequence, last->sequence);

	dictionary->max_added_bytes = room_for_names(store);
	write_samples(store, dictionary, bucket, batches, count);
	for (size_t i = 0; i < count; i++)
		if (batches[i]->late_pods)
			g_hash_table_foreach(batches[i]->late_pods, name_late_pod, dictionary);
	db_value(&store->db, "UPDATE bucket SET name_bytes = ?, folded = folded OR ? WHERE id = ?",
		 dictionary->added_bytes, dictionary->has_run_out, bucket);
	store->policy.unswept_bytes += dictionary->added_bytes;
	if (first->start / tier_span(0) != store->rolled_span)
		store->rolled_span = NO_SPAN;
	if (last->mark)
		write_mark(&store->db, bucket, last);
	db_value(&store->db, "INSERT OR IGNORE INTO boot VALUES (NULL, ?, ?)", store->boot_id,
		 first->start);
	db_value(&store->db, "UPDATE progress SET sequence = ?", last->sequence);
	return !dictionary->has_run_out;
}

/* Returns `result`. After it has found corruption, the next write goes to a new file. */
static int recover(struct store *store, int result, struct error *error)
{
	struct error failure = *error;

	if (result == -EBADMSG && replace_corrupt_file(store, &failure) < 0)
		db_close(&store->db);
	return result;
}

static int reopen_if_closed(struct store *store, struct error *error)
{
	int result;

	if (store->db.handle)
		return 0;
	result = open_file(store, error);
	if (result == -EBADMSG)
		result = replace_corrupt_file(store, error);
	/* With a higher sequence number, new batches would be skipped as already stored. */
	if (result == 0 &&
	    (uint64_t)db_value(&store->db, "SELECT sequence FROM progress") > store->last_offered)
		result = error_set(error, ESTALE,
				   STORE_FILE
				   " was replaced by one that has run for longer: restart "
				   "cachemond to use it");
	if (result < 0)
		db_close(&store->db);
	if (result < 0 && state_dir_disk() != DISK_WRITABLE)
		error_format(error, "the disk is %s",
			     state_dir_disk() == DISK_FULL ? "full" : "read-only");
	return result;
}

/* The log cannot be emptied while anyone reads from it, and must not outgrow the cap meanwhile. */
static int trim_log(struct store *store, struct error *error)
{
	if (store_bytes_on_disk() <= store->policy.room + room_for_log(store))
		return 0;
	store->db.failure = 0;
	if (!db_value(&store->db, "PRAGMA wal_checkpoint(TRUNCATE)"))
		return 0;
	return error_set(error, EBUSY,
			 "a reader is holding the database's log, which has reached --max-disk");
}

static int follow_dir(struct store *store, struct error *error)
{
	enum state_dir_location location = state_dir_locate(&store->dir);
	AUTO_FD int directory =
		location == STATE_DIR_IN_PLACE ? -1 : state_dir_make_again(&store->dir);

	if (directory < 0 && location != STATE_DIR_DELETED)
		return 0;
	/* First, since SQLite finds the files that it closes by their names. */
	db_close(&store->db);
	if (directory < 0) {
		state_dir_has_problem(&store->dir, error);
		return -ENOENT;
	}
	state_dir_enter(&store->dir, fd_steal(&directory));
	log_line("the state directory was %s: a new one is begun at %s",
		 location == STATE_DIR_MOVED ? "moved" : "deleted", store->dir.path);
	return 0;
}

int store_check(struct store *store, struct error *error)
{
	int result = follow_dir(store, error) ?: db_files_follow(&store->files, &store->db, error);

	return result ?: reopen_if_closed(store, error);
}

bool store_is_amiss(const struct store *store, struct error *error)
{
	return state_dir_has_problem(&store->dir, error);
}

static int make_ready(struct store *store, struct error *error)
{
	int result = store_check(store, error);

	store->policy.room = room_for_file(store);
	return result ?: trim_log(store, error);
}

int store_write(struct store *store, struct batch *const *batches, size_t count,
		struct error *error)
{
	int result = make_ready(store, error);
	bool whole = true;

	if (result < 0)
		return result;
	store->last_offered = MAX(store->last_offered, batches[count - 1]->sequence);
	db_begin(&store->db);
	/* A commit can report a failure and have happened all the same. */
	if ((uint64_t)db_value(&store->db, "SELECT sequence FROM progress") < batches[0]->sequence)
		whole = write_bucket(store, batches, count);
	result = db_commit(&store->db, error);
	if (result == 0) {
		store->sequence = batches[count - 1]->sequence;
		store->losses.counts[LOST_DETAIL] += !whole;
	}
	return recover(store, result, error);
}

static int keep_under_cap(struct store *store, struct error *error)
{
	int result = shrink_to_fit(&store->db, &store->policy, &store->losses, error);

	early_losses_log_if_due(&store->losses);
	return result ?: trim_log(store, error);
}

static int write_recording(struct store *store, const struct recording *recording,
			   struct error *error)
{
	struct db *db = &store->db;
	AUTO(dictionary) *dictionary = dictionary_create(db);
	int64_t deleted = 0;
	struct error refusal;
	int result;

	db_begin(db);
	result = recordings_write(dictionary, recording, store->policy.room, &refusal);
	if (result < 0 && !db->failure) {
		db_fail(db, SQLITE_ABORT, refusal.text);
		db_commit(db, error);
		return result;
	}
	while (recordings_delete_owners_excess(db, recording->owner, store->policy.room))
		deleted++;
	store->policy.unswept_bytes += dictionary->added_bytes;
	result = db_commit(db, error);
	store->losses.counts[LOST_RECORDINGS] += result == 0 ? deleted : 0;
	return result;
}

int store_write_recording(struct store *store, const struct recording *recording,
			  struct error *error)
{
	int result = make_ready(store, error);

	if (result < 0)
		return result;
	result = write_recording(store, recording, error);
	/* A failure here does not undo the recording, and the next write will report it. */
	if (result == 0)
		keep_under_cap(store, &(struct error){ "" });
	return recover(store, result, error);
}

/* A transaction for each tier, so that each fits in the log. */
static int roll_up(struct store *store, int64_t now, struct error *error)
{
	struct db *db = &store->db;
	int result = 0;

	for (int tier = 1; tier < TIER_COUNT && result == 0; tier++) {
		AUTO(dictionary) *dictionary = dictionary_create(db);
		bool has_ended;

		db_begin(db);
		has_ended = rollup_run(dictionary, &store->policy, tier, now);
		if (tier == TIER_COUNT - 1)
			rollup_expire(db);
		if (tier == TIER_COUNT - 1 && has_ended) {
			sweep_run(db, store->policy.room);
			store->policy.unswept_bytes = 0;
		}
		result = db_commit(db, error) ?: keep_under_cap(store, error);
	}
	store->rolled_span = result == 0 ? now / tier_span(0) : NO_SPAN;
	return result;
}

int store_maintain(struct store *store, int64_t now, struct error *error)
{
	int result = make_ready(store, error);

	if (result < 0)
		return result;
	store->db.failure = 0;
	result = now / tier_span(0) != store->rolled_span ? roll_up(store, now, error)
							  : keep_under_cap(store, error);
	return recover(store, result, error);
}

static int seal_tier(struct store *store, int tier, struct error *error)
{
	AUTO(dictionary) *dictionary = dictionary_create(&store->db);

	db_begin(&store->db);
	rollup_seal(dictionary, &store->policy, tier);
	return db_commit(&store->db, error);
}

int store_seal(struct store *store, int64_t now, struct error *error)
{
	struct db *db = &store->db;
	int result = make_ready(store, error);

	if (result < 0)
		return result;
	db->failure = 0;
	if (rollup_count_seals(db, now) >= SEALS_IN_AN_HOUR)
		return error_set(error, EBUSY,
				 "this hour has been sealed %d times, which is the most; "
				 "the rest of it will close as usual",
				 SEALS_IN_AN_HOUR);
	store->sealed = store->sequence;
	/* A power cut must not open a bucket again once it may have been shipped. */
	db_script(db, "PRAGMA synchronous = FULL");
	for (int tier = 1; tier <= SHIPPED_TIER && result == 0; tier++)
		result = seal_tier(store, tier, error);
	db->failure = 0;
	db_script(db, "PRAGMA synchronous = NORMAL");
	return recover(store, result ?: keep_under_cap(store, error), error);
}

uint64_t store_bytes_on_disk(void)
{
	return db_files_bytes();
}
