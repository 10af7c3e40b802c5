#include "store/upgrade.h"

#include "store/histogram.h"
#include "store/recordings.h"

#define OLD_NO_OFFSET (-1)
#define OLD_FOLDED_OFFSET (-2)
#define OLD_FOLDED_STACK (-1)
/* An old row had no bound on its stacks, so it may become several. */
#define MAX_ROW_BYTES (8 << 20)

/* In the order in which an old recording has them. */
union old_sample {
	struct {
		int64_t time, tid, cpu;
		int64_t event, process, symbol, offset, stack, samples, value;
	};
	uint64_t members[10];
};

struct upgrade {
	struct db *db;
	struct cells *cells;
	struct id_usage *usage; /* of the bucket or recording at hand */
	int64_t bucket;
	int64_t process;
	int64_t bytes; /* that have been written for it */
};

static void fail(struct db *db)
{
	db_fail(db, SQLITE_CORRUPT, "a row of the older format is missing or malformed");
}

/* Old stacks and evidence have the bytes that new ones do. */
static uint32_t intern_row(struct upgrade *upgrade, const char *sql, int64_t id)
{
	uint32_t number = 0;

	for (sqlite3_stmt *row = db_query(upgrade->db, sql, id); db_next(upgrade->db, row);) {
		struct wire blob = db_blob(row, 0);

		number = blob.left ? cells_intern(upgrade->cells, blob.at, blob.left) : 0;
	}
	if (!number)
		fail(upgrade->db);
	return number;
}

static int64_t convert_offset(struct db *db, const union old_sample *old)
{
	if (old->offset == OLD_NO_OFFSET || old->offset == OLD_FOLDED_OFFSET)
		return old->offset == OLD_NO_OFFSET ? CELL_NO_OFFSET : CELL_FOLDED_OFFSET;
	return (uint64_t)old->offset + CELL_FIRST_OFFSET -
	       db_value(db, "SELECT offset FROM symbol WHERE id = ?", old->symbol);
}

/* `diagnoses` has a number for each sample, or is NULL. */
static struct cell convert(struct upgrade *upgrade, const union old_sample *old,
			   struct wire *diagnoses)
{
	uint64_t diagnosis = diagnoses->at ? wire_varint(diagnoses) : 0;
	struct cell cell = { .symbol = old->symbol,
			     .offset = convert_offset(upgrade->db, old),
			     .stack = old->stack == OLD_FOLDED_STACK ? CELL_FOLDED_STACK
								     : CELL_NO_STACK,
			     .diagnosis = diagnosis & ((1 << CELL_EVIDENCE_SHIFT) - 1),
			     .event = old->event,
			     .views = CELL_IN_BOTH_VIEWS,
			     .samples = old->samples,
			     .value = old->value };

	if (old->stack > 0)
		cell.stack = intern_row(upgrade, "SELECT callers FROM old_stack WHERE id = ?",
					old->stack);
	if (diagnosis >> CELL_EVIDENCE_SHIFT)
		cell_set_evidence(&cell, intern_row(upgrade,
						    "SELECT figures FROM old_evidence WHERE id = ?",
						    diagnosis >> CELL_EVIDENCE_SHIFT));
	return cell;
}

static void write_row(struct upgrade *upgrade)
{
	g_autoptr(GByteArray) blob = NULL;
	uint64_t samples = 0;

	cells_finish(upgrade->cells);
	STRUCTS_FOR_EACH(const struct cell, cell, i, upgrade->cells->list)
		samples += cell->samples;
	blob = cell_blob_write(upgrade->cells, upgrade->usage);
	db_value(upgrade->db, "INSERT INTO detail VALUES (NULL, ?, ?, ?, ?)", upgrade->bucket,
		 upgrade->process, samples, blob);
	upgrade->bytes += db_row_bytes(blob->len);
	cells_clear(upgrade->cells);
}

static void add_old_cells(struct upgrade *upgrade, sqlite3_stmt *row)
{
	struct wire blob = db_blob(row, 1), diagnoses = db_blob(row, 2);
	union old_sample old = { .event = db_int(row, 0) };

	while (wire_more(&blob)) {
		uint64_t period = old.samples > 0 ? old.value / old.samples : 0;
		struct cell cell;

		old.symbol += (uint64_t)wire_signed(&blob);
		old.offset += (uint64_t)wire_signed(&blob);
		old.stack = wire_signed(&blob);
		old.samples = wire_signed(&blob);
		old.value = period * old.samples + wire_signed(&blob);
		cell = convert(upgrade, &old, &diagnoses);
		cells_add(upgrade->cells, &cell);
		if (cells_bytes(upgrade->cells) > MAX_ROW_BYTES)
			write_row(upgrade);
	}
	if (blob.failed || diagnoses.failed || diagnoses.left)
		fail(upgrade->db);
}

static void convert_process(struct upgrade *upgrade, int64_t bucket, int64_t process)
{
	struct db *db = upgrade->db;
	sqlite3_stmt *row = db_query(db,
				     "SELECT event_id, cells, diagnoses FROM old_detail WHERE "
				     "bucket_id = ?1 AND process_id = ?2 "
				     "AND event_id IN (SELECT id FROM event)",
				     bucket, process);

	upgrade->bucket = bucket;
	upgrade->process = process;
	while (db_next(db, row))
		add_old_cells(upgrade, row);
	write_row(upgrade);
	usage_note_process(upgrade->usage, process);
}

static void convert_bucket(struct upgrade *upgrade, int64_t bucket)
{
	struct db *db = upgrade->db;
	g_autoptr(GArray) processes = db_column(
		db, "SELECT DISTINCT process_id FROM old_detail WHERE bucket_id = ?", bucket);
	g_autoptr(GArray) rows = histogram_create();
	int64_t bytes, histogram_bytes;

	upgrade->bytes = 0;
	STRUCTS_FOR_EACH(const int64_t, process, i, processes)
		convert_process(upgrade, bucket, *process);
	histogram_load(db, bucket, rows);
	histogram_note_usage(rows, upgrade->usage);
	histogram_bytes = (int64_t)rows->len * HISTOGRAM_ROW_BYTES;
	bytes = upgrade->bytes + histogram_bytes + usage_write(db, bucket, upgrade->usage);
	db_value(db, "UPDATE bucket SET bytes = ?, histogram_bytes = ? WHERE id = ?", bytes,
		 histogram_bytes, bucket);
	db_value(db, "DELETE FROM old_detail WHERE bucket_id = ?", bucket);
}

static int64_t convert_samples(struct upgrade *upgrade, int64_t id, struct wire blob,
			       struct wire diagnoses)
{
	g_autoptr(GArray) moments = g_array_new(FALSE, FALSE, sizeof(union moment));
	union old_sample old = { 0 };
	int64_t bytes = 0;

	while (wire_more(&blob)) {
		cells_clear(upgrade->cells);
		g_array_set_size(moments, 0);
		while (wire_more(&blob) && moments->len < RECORDING_PART_SAMPLES &&
		       cells_bytes(upgrade->cells) <= MAX_ROW_BYTES) {
			struct cell cell;

			for (size_t member = 0; member < G_N_ELEMENTS(old.members); member++)
				old.members[member] += wire_signed(&blob);
			cell = convert(upgrade, &old, &diagnoses);
			g_array_append_val(upgrade->cells->list, cell);
			g_array_append_vals(
				moments,
				&(union moment){ { old.time, old.tid, old.cpu, old.process } }, 1);
		}
		bytes += recordings_write_part(upgrade->db, id, upgrade->cells, moments,
					       upgrade->usage);
	}
	if (blob.failed || diagnoses.failed || diagnoses.left)
		fail(upgrade->db);
	return bytes;
}

static void convert_recording(struct upgrade *upgrade, int64_t id)
{
	struct db *db = upgrade->db;
	sqlite3_stmt *row =
		db_query(db, "SELECT samples, diagnoses FROM old_recording WHERE id = ?", id);
	int64_t bytes = 0;

	while (db_next(db, row))
		bytes += convert_samples(upgrade, id, db_blob(row, 0), db_blob(row, 1));
	bytes += usage_write(db, usage_user_of_recording(id), upgrade->usage);
	db_value(db, "UPDATE recording SET bytes = ? WHERE id = ?", bytes, id);
	db_value(db, "DELETE FROM old_recording WHERE id = ?", id);
}

static int convert_each(struct upgrade *upgrade, const char *list,
			void (*convert_one)(struct upgrade *upgrade, int64_t id),
			struct error *error)
{
	g_autoptr(GArray) ids = db_column(upgrade->db, list);
	int result = db_result(upgrade->db, error);

	for (guint i = 0; i < ids->len && result == 0; i++) {
		AUTO(id_usage) *usage = usage_create();

		upgrade->usage = usage;
		db_begin(upgrade->db);
		convert_one(upgrade, g_array_index(ids, int64_t, i));
		result = db_commit(upgrade->db, error);
	}
	return result;
}

bool upgrade_is_unfinished(struct db *db)
{
	return db_value(db, "SELECT 1 FROM sqlite_master WHERE name = 'old_detail'");
}

int upgrade_finish(struct db *db, struct error *error)
{
	AUTO(cells) *cells = cells_create();
	struct upgrade upgrade = { .db = db, .cells = cells };
	int result;

	if (!upgrade_is_unfinished(db))
		return db_result(db, error);
	result = convert_each(&upgrade, "SELECT DISTINCT bucket_id FROM old_detail", convert_bucket,
			      error)
			 ?: convert_each(&upgrade, "SELECT id FROM old_recording",
					 convert_recording, error);
	if (result < 0)
		return result;
	db_begin(db);
	db_script(db, "DROP TABLE old_detail; DROP TABLE old_recording; DROP TABLE old_stack; "
		      "DROP TABLE old_evidence");
	return db_commit(db, error);
}
