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
#include "store/tiers.h"

/* The log holds a transaction or two between checkpoints. */
#define LOG_SHARE 4
#define MAX_LOG_BYTES (16 << 20)
#define USUAL_LOG_BYTES (1 << 20)
#define LEAST_FILE_SHARE 4
/* For this long, `query --pid` can say what became of a process that was folded. */
#define FOLDED_PROCESS_KEPT (48 * tiers[2].width)

#define MARKS_FOR_EACH_OWNER 1000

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

static void write_coverage(struct store *store, struct dictionary *dictionary, int64_t bucket,
			   struct batch *const *batches, size_t count)
{
	for (unsigned int event = 0; event < store->events->count; event++) {
		struct coverage sum = { 0 };

		if (!event_list_stores(store->events, event))
			continue;
		for (size_t i = 0; i < count; i++) {
			sum.covered += batches[i]->coverage[event].covered;
			sum.lost += batches[i]->coverage[event].lost;
			sum.extrapolated += batches[i]->coverage[event].extrapolated;
		}
		db_value(&store->db, "INSERT INTO coverage VALUES (?, ?, ?, ?, ?)", bucket,
			 dictionary_event(dictionary, &store->events->events[event]), sum.covered,
			 sum.lost, sum.extrapolated);
	}
}

struct bucket_cells {
	struct db *db;
	GHashTable *bucket_of; /* by sequence */
	GHashTable *cells_of; /* by bucket */
};

/* The cells bound for the bucket that holds this batch; NULL if that has been deleted. */
static GArray *cells_for(struct bucket_cells *groups, uint64_t sequence)
{
	void *bucket;
	GArray *cells;

	if (!g_hash_table_lookup_extended(groups->bucket_of, ID_KEY(sequence), NULL, &bucket)) {
		bucket = ID_KEY(db_value(groups->db,
					 "SELECT id FROM bucket WHERE finest AND ? BETWEEN "
					 "first_sequence AND last_sequence "
					 "ORDER BY id DESC LIMIT 1",
					 sequence));
		g_hash_table_insert(groups->bucket_of, ID_KEY(sequence), bucket);
	}
	cells = g_hash_table_lookup(groups->cells_of, bucket);
	if (!cells && bucket) {
		cells = cells_create();
		g_hash_table_insert(groups->cells_of, bucket, cells);
	}
	return cells;
}

/* Returns whether a stack had to be folded. */
static bool group_samples(struct bucket_cells *groups, struct dictionary *dictionary,
			  const struct event_list *events, const struct batch *batch)
{
	bool lost_stacks = false;

	STRUCTS_FOR_EACH(const struct sample, sample, i, batch->samples) {
		GArray *cells = cells_for(groups, sample->sequence);
		struct cell cell;

		if (!cells)
			continue;
		cell = dictionary_cell(dictionary, &events->events[sample->event], sample);
		lost_stacks |= cell.stack == CELL_FOLDED_STACK;
		g_array_append_val(cells, cell);
	}
	return lost_stacks;
}

static void write_mark(struct db *db, int64_t bucket, const struct batch *batch)
{
	int64_t owner = batch->mark_owner;

	db_value(db, "UPDATE bucket SET marked = 1 WHERE id = ?", bucket);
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

/* For names and stacks. They go into the log and then the file, and other rows come with them. */
static int64_t room_for_transaction(const struct store *store)
{
	int64_t left = room_for_file(store) + room_for_log(store) - store_bytes_on_disk();

	return MAX(left, (int64_t)room_for_log(store) / 2) / 4;
}

/* Returns whether there was room for its stacks. */
static bool write_bucket(struct store *store, struct batch *const *batches, size_t count)
{
	const struct batch *first = batches[0], *last = batches[count - 1];
	AUTO(dictionary) *dictionary = dictionary_create(&store->db);
	g_autoptr(GHashTable) bucket_of = id_table_create(NULL);
	g_autoptr(GHashTable) cells_of = id_table_create((GDestroyNotify)g_array_unref);
	struct bucket_cells groups = { &store->db, bucket_of, cells_of };
	int64_t bucket = db_insert(
		&store->db,
		"INSERT INTO bucket (tier, start, end, first_sequence, last_sequence, finest) "
		"VALUES (0, ?, ?, ?, ?, 1)",
		first->start, last->end, first->sequence, last->sequence);
	bool lost_stacks = false;
	GHashTableIter each;
	void *id, *cells;

	dictionary->max_added_bytes = room_for_transaction(store);
	write_coverage(store, dictionary, bucket, batches, count);
	for (size_t i = 0; i < count; i++)
		lost_stacks |= group_samples(&groups, dictionary, store->events, batches[i]);
	for (g_hash_table_iter_init(&each, cells_of); g_hash_table_iter_next(&each, &id, &cells);) {
		if (id == ID_KEY(bucket))
			buckets_fill(dictionary, bucket, 0, cells);
		else
			buckets_amend(dictionary, (intptr_t)id, cells);
	}
	if (lost_stacks)
		db_value(&store->db, "UPDATE bucket SET folded = 1 WHERE id = ?", bucket);
	if (last->mark)
		write_mark(&store->db, bucket, last);
	db_value(&store->db, "INSERT OR IGNORE INTO boot VALUES (NULL, ?, ?)", store->boot_id,
		 first->start);
	db_value(&store->db, "UPDATE progress SET sequence = ?", last->sequence);
	return !lost_stacks;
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
	if (store_bytes_on_disk() <= room_for_file(store) + room_for_log(store))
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
	return store_check(store, error) ?: trim_log(store, error);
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
		store->losses.counts[LOST_STACKS] += !whole;
	}
	return recover(store, result, error);
}

static int keep_under_cap(struct store *store, struct error *error)
{
	int result = shrink_to_fit(&store->db, room_for_file(store), &store->losses, error);

	early_losses_log_if_due(&store->losses);
	return result ?: trim_log(store, error);
}

/*
 * Names and stacks are written first, in transactions that fit in the log. If the rest fails, a
 * later sweep deletes them.
 */
static int write_recording(struct store *store, const struct recording *recording,
			   struct error *error)
{
	AUTO(dictionary) *dictionary = dictionary_create(&store->db);

	db_begin(&store->db);
	STRUCTS_FOR_EACH(const struct sample, sample, i, recording->samples) {
		int result;

		dictionary_cell(dictionary, &recording->events[sample->event], sample);
		if (dictionary->added_bytes < (int64_t)room_for_log(store) / 4)
			continue;
		result = db_commit(&store->db, error) ?: trim_log(store, error);
		if (result < 0)
			return result;
		dictionary->added_bytes = 0;
		db_begin(&store->db);
	}
	recordings_write(dictionary, recording);
	return db_commit(&store->db, error);
}

int store_write_recording(struct store *store, const struct recording *recording,
			  struct error *error)
{
	int result = make_ready(store, error);

	if (result < 0)
		return result;
	store->db.failure = 0;
	result = shrink_for_recording(&store->db, room_for_file(store), recording, &store->losses,
				      error);
	result = result ?: write_recording(store, recording, error);
	/* A failure here does not undo the recording, and the next write will report it. */
	if (result == 0)
		keep_under_cap(store, &(struct error){ "" });
	return recover(store, result, error);
}

int store_maintain(struct store *store, int64_t now, struct error *error)
{
	struct db *db = &store->db;
	AUTO(dictionary) *dictionary = dictionary_create(db);
	int result = make_ready(store, error);
	int tier;

	if (result < 0)
		return result;
	db_begin(db);
	tier = rollup_run(dictionary, now);
	if (tier >= 1)
		rollup_expire(db);
	if (tier == TIER_COUNT - 1) {
		struct inventory inventory = sweep_run(db, now - FOLDED_PROCESS_KEPT);

		inventory_clear(&inventory);
	}
	return recover(store, db_commit(db, error) ?: keep_under_cap(store, error), error);
}

uint64_t store_bytes_on_disk(void)
{
	return db_files_bytes();
}
