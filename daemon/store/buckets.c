#include "store/buckets.h"

#include "common/containers.h"

#define ROW_BYTES 24

struct run {
	guint first;
	guint end;
	int64_t samples;
};

DEFINE_ORDER(compare_runs, struct run, samples, FALLING)

/* The runs beyond the `kept` largest. Events differ in unit, so size is in samples. */
static GArray *smallest_runs(const GArray *cells, enum cell_level level, unsigned int kept)
{
	GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct run));

	for (guint at = 0; cells->len > kept && at < cells->len;) {
		struct cell sum;
		struct run run = { at, cells_run(cells, at, level, &sum), 0 };

		run.samples = sum.samples;
		g_array_append_val(runs, run);
		at = run.end;
	}
	if (runs->len <= kept)
		return g_array_set_size(runs, 0);
	g_array_sort(runs, compare_runs);
	return g_array_remove_range(runs, 0, kept);
}

/* Drops the cell's detail at this level and finer ones. Evidence goes with the offset. */
static void fold_cell(struct dictionary *dictionary, struct cell *cell, enum cell_level level)
{
	if (level == CELL_BY_SYMBOL)
		cell->symbol = dictionary_folded_symbol(dictionary, cell->symbol);
	if (level <= CELL_BY_OFFSET)
		cell->offset = CELL_FOLDED_OFFSET;
	if (level <= CELL_BY_STACK)
		cell->stack = CELL_FOLDED_STACK;
	if (level != CELL_BY_STACK)
		cell_drop_evidence(cell);
}

static bool fold_level(struct dictionary *dictionary, GArray *cells, enum cell_level level,
		       unsigned int kept, int64_t end)
{
	g_autoptr(GArray) runs = smallest_runs(cells, level, kept);

	STRUCTS_FOR_EACH(const struct run, run, i, runs) {
		int64_t process = CELL(cells, run->first)->process;

		if (level == CELL_BY_PROCESS)
			process = dictionary_folded_process(dictionary, process, end);
		for (guint at = run->first; at < run->end; at++) {
			CELL(cells, at)->process = process;
			if (level != CELL_BY_PROCESS)
				fold_cell(dictionary, CELL(cells, at), level);
		}
	}
	if (runs->len)
		cells_merge(cells);
	return runs->len;
}

/* Only cells with evidence count, so that a host with none folds as it would without this. */
static bool fold_evidence(GArray *cells, unsigned int kept)
{
	g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(struct run));

	STRUCTS_FOR_EACH(const struct cell, cell, at, cells)
		if (diagnosis_number_evidence(cell->diagnosis))
			g_array_append_vals(runs, &(struct run){ at, at + 1, cell->samples }, 1);
	if (runs->len <= kept)
		return false;
	g_array_sort(runs, compare_runs);
	for (guint i = kept; i < runs->len; i++)
		cell_drop_evidence(CELL(cells, g_array_index(runs, struct run, i).first));
	cells_merge(cells);
	return true;
}

bool buckets_fold_to_caps(struct dictionary *dictionary, GArray *cells, const struct tier *tier,
			  int64_t end)
{
	bool folded = fold_level(dictionary, cells, CELL_BY_PROCESS, tier->max_processes, end);

	folded |= fold_level(dictionary, cells, CELL_BY_SYMBOL, tier->max_rows, end);
	folded |= fold_level(dictionary, cells, CELL_BY_OFFSET, tier->max_cells, end);
	folded |= fold_level(dictionary, cells, CELL_BY_STACK, tier->max_cells, end);
	folded |= fold_evidence(cells, tier->max_cells);
	return folded;
}

/* `cells` are merged, and stay so. */
static void coarsen_cells(struct dictionary *dictionary, GArray *cells, enum coarsening level)
{
	static const struct tier largest = { .max_processes = 20,
					     .max_rows = 100,
					     .max_cells = UINT_MAX };

	STRUCTS_FOR_EACH(struct cell, cell, at, cells) {
		if (level == COARSEN_TO_USERS)
			dictionary_fold_to_user(dictionary, cell);
		else if (level >= COARSEN_OFFSETS)
			fold_cell(dictionary, cell, CELL_BY_OFFSET);
		else if (level == COARSEN_STACKS && cell->stack != CELL_NO_STACK)
			fold_cell(dictionary, cell, CELL_BY_STACK);
	}
	cells_merge(cells);
	if (level == COARSEN_TO_LARGEST)
		buckets_fold_to_caps(dictionary, cells, &largest, 0);
}

/* A sample may have lost its stack and kept its evidence, as well as the other way round. */
static void cancel_under_folded_stacks(GArray *cells)
{
	g_autoptr(GArray) moved = g_array_new(FALSE, FALSE, sizeof(guint));

	STRUCTS_FOR_EACH(const struct cell, cell, at, cells) {
		struct cell stackless = *cell;
		const struct cell *found;

		if (cell->samples >= 0 || !diagnosis_number_evidence(cell->diagnosis))
			continue;
		stackless.stack = CELL_FOLDED_STACK;
		found = cells_find(cells, &stackless);
		if (found && found->samples >= -cell->samples)
			g_array_append_val(moved, at);
	}
	STRUCTS_FOR_EACH(const guint, at, i, moved)
		CELL(cells, *at)->stack = CELL_FOLDED_STACK;
	if (moved->len)
		cells_merge(cells);
}

/*
 * A correction may take back a sample that has been folded, which leaves a negative cell. This
 * folds each such cell in the same way, so that it cancels.
 */
static void fold_negatives(struct dictionary *dictionary, GArray *cells)
{
	bool found = true;

	cancel_under_folded_stacks(cells);
	for (enum cell_level level = CELL_BY_DIAGNOSIS; found && level >= CELL_BY_SYMBOL; level--) {
		found = false;
		for (guint at = 0; at < cells->len; at++) {
			if (CELL(cells, at)->samples >= 0)
				continue;
			fold_cell(dictionary, CELL(cells, at), level);
			found = true;
		}
		if (found)
			cells_merge(cells);
	}
}

/* Returns roughly how many bytes that took. */
static int64_t write_cells(struct db *db, int64_t bucket, const GArray *cells)
{
	g_autoptr(GByteArray) blob = g_byte_array_new();
	g_autoptr(GByteArray) diagnoses = g_byte_array_new();
	int64_t bytes = 0;
	struct cell sum;

	for (guint at = 0; at < cells->len; bytes += ROW_BYTES) {
		at = cells_run(cells, at, CELL_BY_SYMBOL, &sum);
		db_value(db, "INSERT INTO histogram VALUES (?, ?, ?, ?, ?, ?)", bucket, sum.event,
			 sum.process, sum.symbol, sum.samples, sum.value);
	}
	for (guint at = 0, end; at < cells->len; at = end) {
		end = cells_run(cells, at, CELL_BY_PROCESS, &sum);
		g_byte_array_set_size(blob, 0);
		g_byte_array_set_size(diagnoses, 0);
		cells_encode(CELL(cells, at), end - at, blob, diagnoses);
		db_value(db, "INSERT INTO detail VALUES (?, ?, ?, ?, ?)", bucket, sum.event,
			 sum.process, blob, diagnoses->len ? diagnoses : NULL);
		bytes += blob->len + diagnoses->len + ROW_BYTES;
	}
	return bytes;
}

void buckets_fill(struct dictionary *dictionary, int64_t bucket, int tier, GArray *cells)
{
	struct db *db = dictionary->db;
	int64_t end = db_value(db, "SELECT end FROM bucket WHERE id = ?", bucket);
	int64_t folded, bytes;

	cells_merge(cells);
	folded = buckets_fold_to_caps(dictionary, cells, &tiers[tier], end);
	bytes = write_cells(db, bucket, cells);
	db_value(db, "UPDATE bucket SET folded = folded OR ?, bytes = ? WHERE id = ?", folded,
		 bytes, bucket);
}

static void read_details(struct db *db, sqlite3_stmt *details, GArray *cells)
{
	while (db_next(db, details))
		if (!cells_decode(db_blob(details, 2), db_blob(details, 3), db_int(details, 0),
				  db_int(details, 1), cells))
			db_fail(db, SQLITE_CORRUPT, "a blob of the detail table is malformed");
}

void buckets_load(struct db *db, int64_t bucket, GArray *cells)
{
	sqlite3_stmt *details = db_query(
		db, "SELECT event_id, process_id, cells, diagnoses FROM detail WHERE bucket_id = ?",
		bucket);

	read_details(db, details, cells);
}

void buckets_load_part(struct db *db, int64_t bucket, int64_t event, int64_t process, GArray *cells)
{
	sqlite3_stmt *details =
		db_query(db,
			 "SELECT event_id, process_id, cells, diagnoses FROM detail "
			 "WHERE bucket_id = ? AND event_id = ? AND process_id BETWEEN ? AND ?",
			 bucket, event, process, process ?: INT64_MAX);

	read_details(db, details, cells);
}

static void take_out_process(struct db *db, int64_t bucket, int64_t event, int64_t process,
			     GArray *cells)
{
	buckets_load_part(db, bucket, event, process, cells);
	db_value(db, "DELETE FROM detail WHERE bucket_id = ? AND event_id = ? AND process_id = ?",
		 bucket, event, process);
	db_value(db,
		 "DELETE FROM histogram WHERE bucket_id = ? AND event_id = ? AND process_id = ?",
		 bucket, event, process);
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
		coarsen_cells(dictionary, cells, COARSEN_TO_USERS);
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
			       "SELECT parent_id FROM bucket WHERE id = ?1 AND parent_id > ?1",
			       bucket)) {
		for (guint at = 0, end; at < cells->len; at = end) {
			end = cells_run(cells, at, CELL_BY_PROCESS, NULL);
			amend_process(dictionary, bucket, CELL(cells, at), end - at);
		}
	}
}

static void delete_cells(struct db *db, int64_t bucket)
{
	db_value(db, "DELETE FROM histogram WHERE bucket_id = ?", bucket);
	db_value(db, "DELETE FROM detail WHERE bucket_id = ?", bucket);
}

bool buckets_coarsen(struct dictionary *dictionary, int64_t bucket, enum coarsening level)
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
	coarsen_cells(dictionary, cells, level);
	if (cells->len == before->len &&
	    memcmp(cells->data, before->data, cells->len * sizeof(struct cell)) == 0)
		return false;
	delete_cells(db, bucket);
	bytes = write_cells(db, bucket, cells);
	db_value(db, "UPDATE bucket SET folded = 1, bytes = ? WHERE id = ?", bytes, bucket);
	return true;
}

void buckets_delete(struct db *db, int64_t bucket)
{
	delete_cells(db, bucket);
	db_value(db, "DELETE FROM coverage WHERE bucket_id = ?", bucket);
	db_value(db, "DELETE FROM bucket WHERE id = ?", bucket);
}

void buckets_delete_children(struct db *db, int64_t parent)
{
	g_autoptr(GArray) children =
		db_column(db, "SELECT id FROM bucket WHERE parent_id = ?", parent);

	for (guint i = 0; i < children->len; i++) {
		buckets_delete_children(db, g_array_index(children, int64_t, i));
		buckets_delete(db, g_array_index(children, int64_t, i));
	}
	db_value(db, "UPDATE bucket SET finest = 1 WHERE id = ?", parent);
}
