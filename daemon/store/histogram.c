#include "store/histogram.h"

#include <math.h>

#include "common/containers.h"

#define ROW(rows, index) (&g_array_index((rows), struct histogram_row, (index)))
/* Of an abridged histogram's rows, the part that is for the whole host. */
#define WHOLE_HOST_PARTS 4
/* It keeps a pid for each of this many rows, since a process takes several however small it is. */
#define ROWS_FOR_A_PID 20
/* So many more may be gathered before they are folded to this many. No tier keeps a third of it. */
#define ROWS_AT_ONCE 65536
#define FOLDING_STEPS 8

GArray *histogram_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct histogram_row));
}

void histogram_gather(GArray *rows, int64_t process, const struct cells *cells, int sign)
{
	guint first = rows->len; /* of the current function's rows */

	STRUCTS_FOR_EACH(const struct cell, cell, i, cells->list) {
		guint at;

		if (!(cell->views & CELL_BY_LINE) || cell_is_empty(cell))
			continue;
		if (first < rows->len && ROW(rows, first)->symbol != cell->symbol)
			first = rows->len;
		for (at = first; at < rows->len && ROW(rows, at)->event != cell->event;)
			at++;
		if (at == rows->len)
			g_array_append_vals(
				rows,
				&(struct histogram_row){ cell->event, process, cell->symbol, 0, 0 },
				1);
		ROW(rows, at)->samples += (uint64_t)sign * cell->samples;
		ROW(rows, at)->value += (uint64_t)sign * cell->value;
	}
}

void histogram_load(struct db *db, int64_t bucket, GArray *rows)
{
	sqlite3_stmt *row = db_query(db,
				     "SELECT event_id, process_id, symbol_id, samples, value "
				     "FROM histogram WHERE bucket_id = ?",
				     bucket);

	while (db_next(db, row))
		g_array_append_vals(rows,
				    &(struct histogram_row){ db_int(row, 0), db_int(row, 1),
							     db_int(row, 2), db_int(row, 3),
							     db_int(row, 4) },
				    1);
}

static int compare_keys(const void *left, const void *right)
{
	const struct histogram_row *a = left, *b = right;

	return COMPARE(a->event, b->event) ?: COMPARE(a->process, b->process) ?: COMPARE(a->symbol, b->symbol);
}

static guint hash_key(const void *element)
{
	const struct histogram_row *row = element;

	return hash_mix(hash_mix(row->event << 48 ^ row->process, 0), row->symbol);
}

static gboolean has_same_key(const void *left, const void *right)
{
	return compare_keys(left, right) == 0;
}

static void merge(GArray *rows)
{
	g_autoptr(GHashTable) sums = g_hash_table_new(hash_key, has_same_key);
	guint kept = 0;

	STRUCTS_FOR_EACH(const struct histogram_row, row, i, rows) {
		struct histogram_row *sum = g_hash_table_lookup(sums, row);

		if (sum) {
			sum->samples += (uint64_t)row->samples;
			sum->value += (uint64_t)row->value;
		} else {
			*ROW(rows, kept) = *row;
			g_hash_table_add(sums, ROW(rows, kept++));
		}
	}
	g_array_set_size(rows, kept);
}

/* The fewest samples, to within a sixteenth, that no more than `most` rows have. */
static int64_t floor_for(const GArray *rows, guint most)
{
	int64_t low = 1, high = INT64_C(1) << 48;

	while (high - low > MAX(low / 16, 1)) {
		int64_t middle = MAX((int64_t)(sqrt(low) * sqrt(high)), low + 1);
		guint count = 0;

		STRUCTS_FOR_EACH(const struct histogram_row, row, i, rows)
			count += row->samples >= middle;
		*(count > most ? &low : &high) = middle;
	}
	return high;
}

static void fold_below(struct dictionary *dictionary, GArray *rows, int64_t floor, bool wide)
{
	STRUCTS_FOR_EACH(struct histogram_row, row, i, rows)
		if (row->samples < floor)
			row->symbol = wide ? dictionary_rest_of_process(dictionary, row->symbol)
					   : dictionary_rest_of_object(dictionary, row->symbol);
	merge(rows);
}

/* Half of the room is left for the rows that the others are folded into. */
static void fold_smallest(struct dictionary *dictionary, GArray *rows, guint most)
{
	int64_t floor = rows->len > most ? floor_for(rows, most / 2) : 0;

	for (int wide = 0; wide <= 1 && rows->len > most; wide++)
		fold_below(dictionary, rows, floor, wide);
}

/* Most hosts need far less than that half, so this tries with less first. */
static void fold_in_steps(struct dictionary *dictionary, GArray *rows, guint most)
{
	for (guint step = 1; step < FOLDING_STEPS / 2 && rows->len > most; step++)
		fold_below(dictionary, rows, floor_for(rows, most - most * step / FOLDING_STEPS),
			   false);
}

static void fold_smallest_processes(struct dictionary *dictionary, GArray *rows, guint most)
{
	g_autoptr(GHashTable) folded = id_table_create(NULL);
	g_autoptr(GArray) totals = histogram_create();
	int64_t floor;

	STRUCTS_FOR_EACH(const struct histogram_row, row, i, rows) {
		if (!i || row->process != row[-1].process)
			g_array_append_vals(totals,
					    &(struct histogram_row){ .process = row->process }, 1);
		ROW(totals, totals->len - 1)->samples += (uint64_t)row->samples;
	}
	floor = totals->len > most ? floor_for(totals, most) : 0;
	STRUCTS_FOR_EACH(const struct histogram_row, total, i, totals) {
		int64_t rest = total->samples < floor
				       ? dictionary_rest_of_program(dictionary, total->process)
				       : total->process;

		if (rest != total->process)
			g_hash_table_insert(folded, ID_KEY(total->process), ID_KEY(rest));
	}
	if (!g_hash_table_size(folded))
		return;
	STRUCTS_FOR_EACH(struct histogram_row, row, i, rows)
		row->process =
			(intptr_t)g_hash_table_lookup(folded, ID_KEY(row->process)) ?: row->process;
	merge(rows);
}

static void add_to_host(GArray *host, const GArray *rows, guint first)
{
	guint at = host->len;

	g_array_append_vals(host, ROW(rows, first), rows->len - first);
	for (; at < host->len; at++)
		ROW(host, at)->process = HISTOGRAM_WHOLE_HOST;
	merge(host);
}

static GArray *sum_over_host(const GArray *rows)
{
	GArray *host = histogram_create();

	STRUCTS_FOR_EACH(const struct histogram_row, row, i, rows)
		if (row->process == HISTOGRAM_WHOLE_HOST)
			g_array_append_vals(host, row, 1);
	if (!host->len && rows->len)
		add_to_host(host, rows, 0);
	return host;
}

void histogram_bound(struct dictionary *dictionary, GArray *rows, struct host_sums *sums,
		     bool is_last)
{
	if (rows->len - sums->seen <= ROWS_AT_ONCE && !(is_last && sums->rows))
		return;
	sums->rows = sums->rows ?: histogram_create();
	add_to_host(sums->rows, rows, sums->seen);
	fold_smallest(dictionary, rows, ROWS_AT_ONCE);
	sums->seen = rows->len;
	if (!is_last)
		return;
	g_array_append_vals(rows, sums->rows->data, sums->rows->len);
	g_clear_pointer(&sums->rows, g_array_unref);
}

bool histogram_abridge(struct dictionary *dictionary, GArray *rows, guint most,
		       const GArray *fullest, bool wants_close_fit)
{
	g_autoptr(GArray) host = NULL;
	guint own = rows->len;

	while (own && ROW(rows, own - 1)->process == HISTOGRAM_WHOLE_HOST)
		own--;
	if (own == rows->len && own <= most)
		return false;
	host = sum_over_host(fullest);
	g_array_set_size(rows, own);
	fold_smallest(dictionary, host, most / WHOLE_HOST_PARTS);
	fold_smallest_processes(dictionary, rows, most / ROWS_FOR_A_PID);
	if (wants_close_fit)
		fold_in_steps(dictionary, rows, most - most / WHOLE_HOST_PARTS);
	fold_smallest(dictionary, rows, most - most / WHOLE_HOST_PARTS);
	g_array_append_vals(rows, host->data, host->len);
	return true;
}

void histogram_note_usage(const GArray *rows, struct id_usage *usage)
{
	STRUCTS_FOR_EACH(const struct histogram_row, row, i, rows) {
		usage_note_symbol(usage, row->symbol);
		if (row->process != HISTOGRAM_WHOLE_HOST && (!i || row->process != row[-1].process))
			usage_note_process(usage, row->process);
	}
}

static void put_row(struct db *db, int64_t bucket, const struct histogram_row *row)
{
	db_value(db, "REPLACE INTO histogram VALUES (?, ?, ?, ?, ?, ?)", bucket, row->event,
		 row->process, row->symbol, row->samples, row->value);
}

void histogram_write(struct db *db, int64_t bucket, GArray *rows)
{
	db_value(db, "DELETE FROM histogram WHERE bucket_id = ?", bucket);
	g_array_sort(rows, compare_keys);
	STRUCTS_FOR_EACH(const struct histogram_row, row, i, rows)
		put_row(db, bucket, row);
}

#define WHERE_KEY "WHERE bucket_id = ? AND event_id = ? AND process_id = ? AND symbol_id = ?"

/* Adds as much of the change to its row as that can take, and leaves the rest in `change`. */
static void amend_row(struct db *db, int64_t bucket, struct histogram_row *change, bool may_add_row,
		      bool takes_all)
{
	sqlite3_stmt *stored = db_query(db, "SELECT samples, value FROM histogram " WHERE_KEY,
					bucket, change->event, change->process, change->symbol);
	struct histogram_row row = *change;
	bool exists = false;

	for (; db_next(db, stored); exists = true) {
		row.samples += (uint64_t)db_int(stored, 0);
		row.value += (uint64_t)db_int(stored, 1);
	}
	if (!exists && !takes_all && (!may_add_row || change->samples <= 0))
		return;
	change->samples = takes_all ? 0 : MIN(row.samples, 0);
	change->value = change->samples ? row.value : 0;
	if (row.samples != change->samples)
		put_row(db, bucket, &row);
	else
		db_value(db, "DELETE FROM histogram " WHERE_KEY, bucket, row.event, row.process,
			 row.symbol);
}

static void follow_folded_processes(struct dictionary *dictionary, int64_t bucket, GArray *changes,
				    struct id_usage *usage)
{
	int64_t process = HISTOGRAM_WHOLE_HOST, holder = 0;

	STRUCTS_FOR_EACH(struct histogram_row, change, i, changes) {
		if (change->process != process) {
			process = holder = change->process;
			if (!db_value(dictionary->db,
				      "SELECT 1 FROM histogram WHERE bucket_id = ?1 AND process_id "
				      "= ?2 AND event_id IN "
				      "(SELECT event_id FROM coverage WHERE bucket_id = ?1)",
				      bucket, process))
				holder = dictionary_rest_of_program(dictionary, process);
			usage_note_process(usage, holder);
		}
		change->process = holder;
	}
}

void histogram_amend(struct dictionary *dictionary, int64_t bucket, bool is_abridged,
		     GArray *changes, struct id_usage *usage)
{
	if (is_abridged) {
		g_autoptr(GArray) host = sum_over_host(changes);

		follow_folded_processes(dictionary, bucket, changes, usage);
		g_array_append_vals(changes, host->data, host->len);
	}
	merge(changes);
	STRUCTS_FOR_EACH(struct histogram_row, change, i, changes) {
		for (int step = 0; step < 3 && (change->samples || change->value); step++) {
			if (step)
				change->symbol = step == 1 ? dictionary_rest_of_object(
								     dictionary, change->symbol)
							   : dictionary_rest_of_process(
								     dictionary, change->symbol);
			usage_note_symbol(usage, change->symbol);
			amend_row(dictionary->db, bucket, change, !is_abridged, step == 2);
		}
	}
}
