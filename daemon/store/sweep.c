#include "store/sweep.h"

#include "common/containers.h"
#include "store/buckets.h"
#include "store/evidence_row.h"
#include "store/recordings.h"

/* What a cell adds to its blob. */
#define CELL_BYTES 6

/* A bit for each row of a table, since row ids are dense. */
struct used_rows {
	GByteArray *bits;
	const char *size_query; /* gives a row's bytes of text, and its row of `next` */
	const struct used_rows *next;
};

struct sweep {
	struct db *db;
	struct used_rows cgroups, processes, objects, symbols, stacks, evidence;
};

static GByteArray *bits_create(struct db *db, const char *highest_id)
{
	gsize size = CLAMP(db_value(db, highest_id), 0, G_MAXINT32) / 8 + 1;

	return g_byte_array_new_take(g_malloc0(size), size);
}

static bool is_marked(const struct used_rows *used, int64_t id)
{
	return id <= 0 || (uint64_t)id / 8 >= used->bits->len ||
	       used->bits->data[id / 8] & 1 << id % 8;
}

/* Returns whether it is the first time. */
static bool mark(const struct used_rows *used, int64_t id)
{
	if (is_marked(used, id))
		return false;
	used->bits->data[id / 8] |= 1 << id % 8;
	return true;
}

/* These three return the bytes of the rows that were not marked before. */
static int64_t mark_name(struct db *db, const struct used_rows *used, int64_t id)
{
	int64_t bytes = 0;

	for (; used && mark(used, id); used = used->next) {
		sqlite3_stmt *row = db_query(db, used->size_query, id);

		for (id = 0; db_next(db, row); id = db_int(row, 1))
			bytes += db_row_bytes(db_int(row, 0));
	}
	return bytes;
}

static int64_t mark_stack(const struct sweep *sweep, int64_t id)
{
	int64_t bytes = 0;
	sqlite3_stmt *row;

	if (!mark(&sweep->stacks, id))
		return 0;
	row = db_query(sweep->db, "SELECT callers FROM stack WHERE id = ?", id);
	while (db_next(sweep->db, row)) {
		struct wire callers = db_blob(row, 0);

		bytes += db_row_bytes(callers.left);
		for (wire_varint(&callers); wire_more(&callers); wire_signed(&callers))
			bytes += mark_name(sweep->db, &sweep->symbols, wire_varint(&callers));
	}
	return bytes;
}

static int64_t mark_evidence(const struct sweep *sweep, int64_t id)
{
	int64_t bytes = 0;
	sqlite3_stmt *row;

	if (!mark(&sweep->evidence, id))
		return 0;
	row = db_query(sweep->db, "SELECT figures FROM evidence WHERE id = ?", id);
	while (db_next(sweep->db, row)) {
		struct wire blob = db_blob(row, 0);
		struct evidence_row stored;

		if (!evidence_row_decode(blob, &stored))
			db_fail(sweep->db, SQLITE_CORRUPT, "a row of evidence is malformed");
		bytes += db_row_bytes(blob.left);
		for (unsigned int i = 0; i < stored.figures.sharer_count; i++)
			bytes += mark_name(sweep->db, &sweep->symbols, stored.symbols[i]);
	}
	return bytes;
}

static void mark_cell(const struct sweep *sweep, const struct cell *cell, struct sized_item *item)
{
	item->name_bytes += mark_name(sweep->db, &sweep->processes, cell->process);
	item->name_bytes += mark_name(sweep->db, &sweep->symbols, cell->symbol);
	item->stack_bytes += mark_stack(sweep, cell->stack);
	item->evidence_bytes += mark_evidence(sweep, diagnosis_number_evidence(cell->diagnosis));
	item->has_stacks |= cell->stack > 0;
}

static GArray *list_items(struct db *db, const char *sql)
{
	GArray *items = g_array_new(FALSE, FALSE, sizeof(struct sized_item));

	for (sqlite3_stmt *row = db_query(db, sql); db_next(db, row);) {
		struct sized_item item = { .id = db_int(row, 0),
					   .owner = db_int(row, 1),
					   .tier = db_int(row, 2),
					   .parent = db_int(row, 3),
					   .own_bytes = db_int(row, 4) };

		g_array_append_val(items, item);
	}
	return items;
}

static GArray *mark_buckets(const struct sweep *sweep)
{
	GArray *buckets = list_items(sweep->db, "SELECT id, 0, tier, parent_id, bytes FROM bucket "
						"ORDER BY tier DESC, first_sequence DESC");
	g_autoptr(GArray) cells = cells_create();

	STRUCTS_FOR_EACH(struct sized_item, bucket, i, buckets) {
		buckets_load(sweep->db, bucket->id, g_array_set_size(cells, 0));
		for (guint at = 0; at < cells->len; at++) {
			mark_cell(sweep, CELL(cells, at), bucket);
			if (CELL(cells, at)->offset != CELL_FOLDED_OFFSET)
				bucket->offset_bytes += CELL_BYTES;
		}
	}
	return buckets;
}

static GArray *mark_recordings(const struct sweep *sweep)
{
	GArray *recordings = list_items(
		sweep->db, "SELECT id, owner, 0, 0, length(samples) + ifnull(length(diagnoses), 0) "
			   "FROM recording ORDER BY id DESC");

	STRUCTS_FOR_EACH(struct sized_item, recording, i, recordings) {
		g_autoptr(GArray) timed = recordings_load(sweep->db, recording->id);

		recording->own_bytes = db_row_bytes(recording->own_bytes);
		STRUCTS_FOR_EACH(const union timed_cell, sample, at, timed)
			mark_cell(sweep, &sample->cell, recording);
	}
	return recordings;
}

static void delete_unmarked(struct db *db, const struct used_rows *used, const char *candidates,
			    int64_t parameter, const char *deletion)
{
	sqlite3_stmt *row = db_query(db, candidates, parameter);

	/* SQLite allows the current row to be deleted under a scan. */
	while (db_next(db, row))
		if (!is_marked(used, db_int(row, 0)))
			db_value(db, deletion, db_int(row, 0));
}

struct inventory sweep_run(struct db *db, int64_t keep_folded_after)
{
	g_autoptr(GByteArray) cgroups = bits_create(db, "SELECT max(id) FROM cgroup");
	g_autoptr(GByteArray) processes = bits_create(db, "SELECT max(id) FROM process");
	g_autoptr(GByteArray) objects = bits_create(db, "SELECT max(id) FROM object");
	g_autoptr(GByteArray) symbols = bits_create(db, "SELECT max(id) FROM symbol");
	g_autoptr(GByteArray) stacks = bits_create(db, "SELECT max(id) FROM stack");
	g_autoptr(GByteArray) evidence = bits_create(db, "SELECT max(id) FROM evidence");
	/* A path is in its table and in an index. */
	const struct sweep sweep = {
		db,
		{ cgroups, "SELECT 2 * length(path), 0 FROM cgroup WHERE id = ?", NULL },
		{ processes, "SELECT 60 + length(comm), cgroup_id FROM process WHERE id = ?",
		  &sweep.cgroups },
		{ objects, "SELECT 2 * length(path || digest), 0 FROM object WHERE id = ?", NULL },
		{ symbols,
		  "SELECT length(name || ifnull(linkage_name, '')), object_id FROM symbol "
		  "WHERE id = ?",
		  &sweep.objects },
		{ stacks, NULL, NULL },
		{ evidence, NULL, NULL },
	};
	struct inventory inventory;

	inventory.buckets = mark_buckets(&sweep);
	inventory.recordings = mark_recordings(&sweep);
	delete_unmarked(db, &sweep.stacks, "SELECT id FROM stack WHERE id > ?", 0,
			"DELETE FROM stack WHERE id = ?");
	delete_unmarked(db, &sweep.evidence, "SELECT id FROM evidence WHERE id > ?", 0,
			"DELETE FROM evidence WHERE id = ?");
	delete_unmarked(db, &sweep.symbols, "SELECT id FROM symbol WHERE id > ?", 0,
			"DELETE FROM symbol WHERE id = ?");
	delete_unmarked(db, &sweep.objects, "SELECT id FROM object WHERE id > ?", 0,
			"DELETE FROM object WHERE id = ?");
	delete_unmarked(db, &sweep.processes, "SELECT id FROM process WHERE folded_at <= ?",
			keep_folded_after, "DELETE FROM process WHERE id = ?");
	db_script(db, "DELETE FROM cgroup WHERE id NOT IN (SELECT cgroup_id FROM process);"
		      "DELETE FROM event WHERE id NOT IN (SELECT event_id FROM coverage) AND "
		      "id NOT IN (SELECT event_id FROM histogram) AND "
		      "id NOT IN (SELECT event_id FROM recording_event)");
	return inventory;
}

void inventory_clear(struct inventory *inventory)
{
	g_clear_pointer(&inventory->buckets, g_array_unref);
	g_clear_pointer(&inventory->recordings, g_array_unref);
}
