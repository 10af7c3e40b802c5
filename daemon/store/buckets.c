#include "store/buckets.h"

#define ROW_BYTES 24

/* Returns roughly how many bytes that took. */
static int64_t write_cells(struct db *db, int64_t bucket, const GArray *cells)
{
	g_autoptr(GByteArray) blob = g_byte_array_new();
	int64_t bytes = 0;
	struct cell sum;

	for (guint at = 0; at < cells->len; bytes += ROW_BYTES) {
		at = cells_run(cells, at, CELL_BY_SYMBOL, &sum);
		db_value(db, "INSERT INTO histogram VALUES (?, ?, ?, ?, ?, ?)", "iiiiii", bucket,
			 sum.event, sum.process, sum.symbol, sum.samples, sum.value);
	}
	for (guint at = 0, end; at < cells->len; at = end) {
		end = cells_run(cells, at, CELL_BY_PROCESS, &sum);
		g_byte_array_set_size(blob, 0);
		cells_encode(CELL(cells, at), end - at, blob);
		db_value(db, "INSERT INTO detail VALUES (?, ?, ?, ?)", "iiib", bucket, sum.event,
			 sum.process, blob);
		bytes += blob->len + ROW_BYTES;
	}
	return bytes;
}

void buckets_fill(struct dictionary *dictionary, int64_t bucket, int tier, GArray *cells)
{
	struct db *db = dictionary->db;
	int64_t end = db_value(db, "SELECT end FROM bucket WHERE id = ?", "i", bucket);
	int64_t folded, bytes;

	cells_merge(cells);
	folded = fold_to_caps(dictionary, cells, &tiers[tier], end);
	bytes = write_cells(db, bucket, cells);
	db_value(db, "UPDATE bucket SET folded = folded OR ?, bytes = ? WHERE id = ?", "iii",
		 folded, bytes, bucket);
}

void buckets_read_details(struct db *db, sqlite3_stmt *details, GArray *cells)
{
	while (db_next(db, details))
		if (!cells_decode(db_blob(details, 2), db_int(details, 0), db_int(details, 1),
				  cells))
			db_fail(db, SQLITE_CORRUPT, "a blob of the detail table is malformed");
}

void buckets_load(struct db *db, int64_t bucket, GArray *cells)
{
	buckets_read_details(
		db,
		db_query(db, "SELECT event_id, process_id, cells FROM detail WHERE bucket_id = ?",
			 "i", bucket),
		cells);
}

static void take_out_process(struct db *db, int64_t bucket, int64_t event, int64_t process,
			     GArray *cells)
{
	buckets_read_details(db,
			     db_query(db,
				      "SELECT event_id, process_id, cells FROM detail "
				      "WHERE bucket_id = ? AND event_id = ? AND process_id = ?",
				      "iii", bucket, event, process),
			     cells);
	db_value(db, "DELETE FROM detail WHERE bucket_id = ? AND event_id = ? AND process_id = ?",
		 "iii", bucket, event, process);
	db_value(db,
		 "DELETE FROM histogram WHERE bucket_id = ? AND event_id = ? AND process_id = ?",
		 "iii", bucket, event, process);
}

static bool has_negative(const struct cell *cells, guint count)
{
	for (guint i = 0; i < count; i++)
		if (cells[i].samples < 0)
			return true;
	return false;
}

static void amend_process(struct dictionary *dictionary, int64_t bucket, const struct cell *late,
			  guint count)
{
	struct db *db = dictionary->db;
	g_autoptr(GArray) cells = cells_create();
	int64_t process = late->process;

	take_out_process(db, bucket, late->event, process, cells);
	if (!cells->len && has_negative(late, count)) { /* the process itself was folded away */
		process = dictionary_folded_process(dictionary, process, 0);
		take_out_process(db, bucket, late->event, process, cells);
	}
	if (!cells->len && has_negative(late, count)) { /* and so was its name */
		g_array_append_vals(cells, late, count);
		fold_to_grain(dictionary, cells, GRAIN_USERS);
		if (cells->len)
			take_out_process(db, bucket, late->event, CELL(cells, 0)->process, cells);
	} else {
		g_array_append_vals(cells, late, count);
		for (guint at = 0; at < cells->len; at++)
			CELL(cells, at)->process = process;
	}
	cells_merge(cells);
	fold_negatives(dictionary, cells);
	write_cells(db, bucket, cells);
}

void buckets_amend(struct dictionary *dictionary, int64_t bucket, GArray *cells)
{
	cells_merge(cells);
	for (; bucket;
	     bucket = db_value(dictionary->db,
			       "SELECT parent_id FROM bucket WHERE id = ?1 AND parent_id > ?1", "i",
			       bucket)) {
		for (guint at = 0, end; at < cells->len; at = end) {
			end = cells_run(cells, at, CELL_BY_PROCESS, NULL);
			amend_process(dictionary, bucket, CELL(cells, at), end - at);
		}
	}
}

static void delete_cells(struct db *db, int64_t bucket)
{
	db_value(db, "DELETE FROM histogram WHERE bucket_id = ?", "i", bucket);
	db_value(db, "DELETE FROM detail WHERE bucket_id = ?", "i", bucket);
}

bool buckets_coarsen(struct dictionary *dictionary, int64_t bucket, enum grain grain)
{
	struct db *db = dictionary->db;
	g_autoptr(GArray) cells = cells_create();
	g_autoptr(GArray) before = NULL;
	int64_t bytes;

	buckets_load(db, bucket, cells);
	if (!cells->len)
		return false;
	cells_merge(cells);
	before = g_array_copy(cells);
	fold_to_grain(dictionary, cells, grain);
	if (cells->len == before->len &&
	    memcmp(cells->data, before->data, cells->len * sizeof(struct cell)) == 0)
		return false;
	delete_cells(db, bucket);
	bytes = write_cells(db, bucket, cells);
	db_value(db, "UPDATE bucket SET folded = 1, bytes = ? WHERE id = ?", "ii", bytes, bucket);
	return true;
}

void buckets_delete(struct db *db, int64_t bucket)
{
	delete_cells(db, bucket);
	db_value(db, "DELETE FROM coverage WHERE bucket_id = ?", "i", bucket);
	db_value(db, "DELETE FROM bucket WHERE id = ?", "i", bucket);
}

void buckets_delete_children(struct db *db, int64_t parent)
{
	g_autoptr(GArray) children = db_column(
		db, db_query(db, "SELECT id FROM bucket WHERE parent_id = ?", "i", parent));

	for (guint i = 0; i < children->len; i++) {
		buckets_delete_children(db, g_array_index(children, int64_t, i));
		buckets_delete(db, g_array_index(children, int64_t, i));
	}
	db_value(db, "UPDATE bucket SET finest = 1 WHERE id = ?", "i", parent);
}
