#include "store/retention.h"

#include "store/buckets.h"
#include "store/recordings.h"
#include "store/tiers.h"

/* Shrinking goes a little further than it must, since each round reads the whole file. */
#define SHRINK_TO 0.9
#define VACUUM_STEP "256"

static int64_t delete_children(struct db *db, int64_t parent)
{
	g_autoptr(GArray) children = db_column(
		db, db_query(db, "SELECT id FROM bucket WHERE parent_id = ?", "i", parent));
	int64_t bytes =
		db_value(db, "SELECT sum(bytes) FROM bucket WHERE parent_id = ?", "i", parent);

	for (guint i = 0; i < children->len; i++) {
		bytes += delete_children(db, g_array_index(children, int64_t, i));
		buckets_delete(db, g_array_index(children, int64_t, i));
	}
	db_value(db, "UPDATE bucket SET finest = 1 WHERE id = ?", "i", parent);
	return bytes;
}

static void delete_family(struct db *db, int64_t bucket)
{
	delete_children(db, bucket);
	buckets_delete(db, bucket);
}

/* The buckets of a tier that lie outside the `kept` spans that it has most lately gained one in. */
static GArray *beyond_newest(struct db *db, int64_t tier, int64_t kept, bool only_parents)
{
	return db_column(db,
			 db_query(db,
				  "SELECT id FROM bucket WHERE tier = ?1 AND NOT (finest AND ?4) "
				  "AND start / ?2 NOT IN "
				  "(SELECT start / ?2 FROM bucket WHERE tier = ?1 GROUP BY 1 ORDER "
				  "BY max(id) DESC LIMIT ?3)",
				  "iiii", tier, tiers[tier].width, kept, (int64_t)only_parents));
}

void retention_expire(struct db *db)
{
	const int last = TIER_COUNT - 1;

	for (int tier = 0; tier <= last; tier++) {
		g_autoptr(GArray) old =
			beyond_newest(db, MIN(tier + 1, last), tiers[tier].kept, tier < last);

		for (guint i = 0; i < old->len; i++) {
			if (tier < last)
				delete_children(db, g_array_index(old, int64_t, i));
			else
				delete_family(db, g_array_index(old, int64_t, i));
		}
	}
}

/* Row ids are dense, so a bit for each will do. */
static void mark(GByteArray *marks, int64_t id)
{
	if (id > 0 && (uint64_t)id / 8 < marks->len)
		marks->data[id / 8] |= 1 << id % 8;
}

static bool is_marked(const GByteArray *marks, int64_t id)
{
	return (uint64_t)id / 8 >= marks->len || marks->data[id / 8] & 1 << id % 8;
}

static GByteArray *marks_create(struct db *db, const char *highest_id)
{
	gsize size = CLAMP(db_value(db, highest_id, ""), 0, G_MAXINT32) / 8 + 1;

	return g_byte_array_new_take(g_malloc0(size), size);
}

static void delete_unmarked(struct db *db, const GByteArray *marks, const char *candidates,
			    int64_t parameter, const char *deletion)
{
	sqlite3_stmt *row = db_query(db, candidates, "i", parameter);

	/* SQLite allows the current row to be deleted under a scan. */
	while (db_next(db, row))
		if (!is_marked(marks, db_int(row, 0)))
			db_value(db, deletion, "i", db_int(row, 0));
}

struct in_use {
	GByteArray *processes;
	GByteArray *symbols;
	GByteArray *stacks;
};

static void mark_cell(const struct in_use *in_use, const struct cell *cell)
{
	mark(in_use->processes, cell->process);
	mark(in_use->symbols, cell->symbol);
	mark(in_use->stacks, cell->stack);
}

static void mark_samples(struct db *db, const struct in_use *in_use)
{
	g_autoptr(GArray) buckets = db_column(db, db_query(db, "SELECT id FROM bucket", ""));
	g_autoptr(GArray) recordings = db_column(db, db_query(db, "SELECT id FROM recording", ""));
	g_autoptr(GArray) cells = cells_create();

	for (guint i = 0; i < buckets->len; i++) {
		buckets_load(db, g_array_index(buckets, int64_t, i), g_array_set_size(cells, 0));
		for (guint at = 0; at < cells->len; at++)
			mark_cell(in_use, CELL(cells, at));
	}
	for (guint i = 0; i < recordings->len; i++) {
		g_autoptr(GArray) timed =
			recordings_load(db, g_array_index(recordings, int64_t, i));

		for (guint at = 0; at < timed->len; at++)
			mark_cell(in_use, &g_array_index(timed, struct timed_cell, at).cell);
	}
}

void retention_sweep(struct db *db, int64_t keep_folded_after)
{
	g_autoptr(GByteArray) processes = marks_create(db, "SELECT max(id) FROM process");
	g_autoptr(GByteArray) symbols = marks_create(db, "SELECT max(id) FROM symbol");
	g_autoptr(GByteArray) stacks = marks_create(db, "SELECT max(id) FROM stack");
	sqlite3_stmt *row;

	mark_samples(db, &(struct in_use){ processes, symbols, stacks });
	delete_unmarked(db, stacks, "SELECT id FROM stack WHERE id > ?", 0,
			"DELETE FROM stack WHERE id = ?");
	for (row = db_query(db, "SELECT callers FROM stack", ""); db_next(db, row);) {
		struct wire callers = db_blob(row, 0);

		for (wire_varint(&callers); wire_more(&callers); wire_signed(&callers))
			mark(symbols, wire_varint(&callers));
	}
	delete_unmarked(db, symbols, "SELECT id FROM symbol WHERE id > ?", 0,
			"DELETE FROM symbol WHERE id = ?");
	delete_unmarked(db, processes, "SELECT id FROM process WHERE folded_at <= ?",
			keep_folded_after, "DELETE FROM process WHERE id = ?");
	db_script(db, "DELETE FROM object WHERE NOT EXISTS (SELECT 1 FROM symbol WHERE object_id = "
		      "object.id);"
		      "DELETE FROM cgroup WHERE id NOT IN (SELECT cgroup_id FROM process)");
}

/* The oldest recording of whoever has most, if recordings have over a quarter of all. */
static int64_t recording_to_delete(struct db *db)
{
	return db_value(db,
			"SELECT min(id) FROM recording "
			"WHERE (SELECT 3 * sum(length(samples)) + 1 FROM recording) > (SELECT "
			"total(bytes) FROM bucket) "
			"GROUP BY owner ORDER BY sum(length(samples)) DESC LIMIT 1",
			"");
}

/* Returns the bytes of what it deleted, plus one; 0 if there was none to delete. */
static int64_t delete_oldest(struct db *db)
{
	/* A tier's buckets can go only together with their siblings, and the last tier's singly. */
	int64_t tier = db_value(db,
				"SELECT tier + 1 FROM bucket WHERE parent_id OR tier = ? "
				"GROUP BY tier ORDER BY sum(bytes) DESC LIMIT 1",
				"i", (int64_t)TIER_COUNT - 1);
	int64_t bucket =
		db_value(db, "SELECT min(id) FROM bucket WHERE tier = ? AND NOT finest", "i", tier);
	int64_t recording = recording_to_delete(db);
	int64_t bytes = db_value(db, "SELECT length(samples) + 1 FROM recording WHERE id = ?", "i",
				 recording);

	if (recording) {
		recordings_delete(db, recording);
		return bytes;
	}
	if (bucket)
		return delete_children(db, bucket) + 1;
	bucket = db_value(
		db, "SELECT id FROM bucket WHERE parent_id IS NULL ORDER BY first_sequence LIMIT 1",
		"");
	bytes = db_value(db, "SELECT bytes + 1 FROM bucket WHERE id = ?", "i", bucket);
	delete_family(db, bucket);
	return bytes;
}

static int64_t used_bytes(struct db *db)
{
	return (db_value(db, "PRAGMA page_count", "") - db_value(db, "PRAGMA freelist_count", "")) *
	       db_value(db, "PRAGMA page_size", "");
}

/* In steps, since every page that moves passes through the log. */
static void give_pages_back(struct db *db, uint64_t bytes)
{
	int64_t page_size = db_value(db, "PRAGMA page_size", "");
	int64_t pages = db_value(db, "PRAGMA page_count", "");

	while (pages * page_size > (int64_t)bytes) {
		int64_t before = pages;

		db_script(db, "PRAGMA incremental_vacuum(" VACUUM_STEP ")");
		db_value(db, "PRAGMA wal_checkpoint", "");
		pages = db_value(db, "PRAGMA page_count", "");
		if (pages >= before)
			break;
	}
}

static int sweep_now(struct db *db, struct error *error)
{
	db_begin(db);
	retention_sweep(db, INT64_MAX);
	return db_commit(db, error);
}

/* Deletes about this part of the samples, a transaction at a time. 1 once none is left. */
static int delete_part(struct db *db, double part, struct error *error)
{
	double wanted = db_value(db, "SELECT sum(bytes) FROM bucket", "") * part;
	int64_t deleted;
	int result;

	do {
		db_begin(db);
		deleted = delete_oldest(db);
		result = db_commit(db, error);
		wanted -= deleted;
	} while (result == 0 && deleted && wanted > 0);
	return result ?: !deleted;
}

int retention_shrink(struct db *db, uint64_t bytes, struct error *error)
{
	bool over = used_bytes(db) > (int64_t)bytes;
	int result = 0;

	while (over && result == 0 && (result = sweep_now(db, error)) == 0) {
		double excess = 1 - bytes * SHRINK_TO / used_bytes(db);

		/* Names and stacks go with their buckets, in about the same proportion. */
		over = excess > 0;
		result = over ? delete_part(db, MIN(excess + 0.02, 0.25), error) : 0;
	}
	give_pages_back(db, bytes);
	return result < 0 ? result : db_result(db, error);
}
