#include "store/reader.h"

#include "common/containers.h"
#include "pmu/pmu.h"
#include "store/buckets.h"
#include "store/db_files.h"
#include "store/entities.h"
#include "store/recordings.h"
#include "store/state_dir.h"
#include "store/tiers.h"

#define STEPS_BETWEEN_CHECKS 50000

struct reader {
	struct db db;
	struct entities entities;
	GHashTable *recordings; /* by owner */
	GArray *cells;
	int64_t deadline;
	uint64_t sequence;
	bool immutable;
	struct error absence; /* why the database could not be opened, and reads as empty */
};

static int is_late(void *context)
{
	return clock_monotonic() > ((const struct reader *)context)->deadline;
}

static void begin(struct reader *reader)
{
	if (!reader->db.failure)
		sqlite3_progress_handler(reader->db.handle, STEPS_BETWEEN_CHECKS, is_late, reader);
	db_script(&reader->db, "BEGIN");
	reader->sequence = db_value(&reader->db, "SELECT sequence FROM progress");
}

/* The failures to expect if a full or read-only disk kept the writer from making the database. */
static bool cannot_be_opened(const struct db *db)
{
	return db->failure == SQLITE_CANTOPEN || db->failure == SQLITE_READONLY ||
	       db->failure == SQLITE_IOERR || db->failure == SQLITE_FULL ||
	       db->failure == SQLITE_ERROR;
}

static void open_whatever_can_be_read(struct reader *reader)
{
	db_open(&reader->db, DB_READ_ONLY);
	begin(reader);
	if (cannot_be_opened(&reader->db) && state_dir_is_immutable()) {
		db_close(&reader->db);
		db_open(&reader->db, DB_IMMUTABLE);
		begin(reader);
		reader->immutable = !reader->db.failure;
	}
	if (cannot_be_opened(&reader->db)) {
		reader->absence = reader->db.error;
		db_close(&reader->db);
		db_open_empty(&reader->db);
		begin(reader);
	}
}

struct reader *reader_open(int64_t deadline)
{
	struct reader *reader = g_new0(struct reader, 1);

	reader->deadline = deadline;
	reader->cells = cells_create();
	reader->recordings = id_table_create((GDestroyNotify)g_ptr_array_unref);
	open_whatever_can_be_read(reader);
	entities_init(&reader->entities, &reader->db);
	return reader;
}

const char *reader_absence(const struct reader *reader)
{
	return reader->absence.text[0] ? reader->absence.text : NULL;
}

void reader_close(struct reader *reader)
{
	db_close(&reader->db);
	entities_clear(&reader->entities);
	g_array_unref(reader->cells);
	g_hash_table_unref(reader->recordings);
	g_free(reader);
}

int reader_result(const struct reader *reader, struct error *error)
{
	int result = db_result(&reader->db, error);

	if (reader->immutable && !state_dir_is_immutable())
		return error_set(error, EAGAIN,
				 "the disk became writable during the query: ask again");
	if (result == -ETIMEDOUT)
		return error_set(error, ETIMEDOUT,
				 "the query took too long: ask for a shorter range");
	if (result < 0)
		return error_set(error, -result, "cannot read the database: %s", error->text);
	return 0;
}

uint64_t reader_sequence(struct reader *reader)
{
	return reader->sequence;
}

int64_t reader_oldest(struct reader *reader)
{
	return db_value(&reader->db, "SELECT min(start) FROM bucket WHERE parent_id IS NULL");
}

#define COPY_TEXT(member, row, column) \
	g_strlcpy((member), db_text((row), (column)) ?: "", sizeof(member))

GArray *reader_events(struct reader *reader)
{
	GArray *events = g_array_new(FALSE, FALSE, sizeof(struct stored_event));
	sqlite3_stmt *row = db_query(
		&reader->db,
		"SELECT id, config, config1, source, precise, generic, name, native, cpu, unit, "
		"description FROM event ORDER BY id DESC");

	while (db_next(&reader->db, row)) {
		struct stored_event stored = { .id = db_int(row, 0),
					       .event = { .config = db_int(row, 1),
							  .config1 = db_int(row, 2),
							  .source = db_int(row, 3),
							  .precise = db_int(row, 4),
							  .generic = db_int(row, 5) } };

		COPY_TEXT(stored.event.name, row, 6);
		COPY_TEXT(stored.event.native, row, 7);
		COPY_TEXT(stored.event.cpu, row, 8);
		COPY_TEXT(stored.event.unit, row, 9);
		COPY_TEXT(stored.event.description, row, 10);
		pmu_classify(&stored.event);
		g_array_append_val(events, stored);
	}
	return events;
}

GArray *reader_buckets(struct reader *reader, int64_t event, int64_t since, int64_t until)
{
	GArray *buckets = g_array_new(FALSE, FALSE, sizeof(struct stored_bucket));
	sqlite3_stmt *row = db_query(
		&reader->db,
		"SELECT id, parent_id, start, end, tier, finest, folded, covered, lost, made_up "
		"FROM bucket CROSS JOIN coverage ON bucket_id = id AND event_id = ? "
		"WHERE end > ? AND start < ? ORDER BY id",
		event, since, until);

	while (db_next(&reader->db, row)) {
		struct stored_bucket bucket = {
			.id = db_int(row, 0),
			.parent = db_int(row, 1),
			.start = db_int(row, 2),
			.end = db_int(row, 3),
			.width = tiers[MIN(db_int(row, 4), TIER_COUNT - 1)].width,
			.finest = db_int(row, 5),
			.folded = db_int(row, 6),
			.coverage = { db_int(row, 7), db_int(row, 8), db_int(row, 9) }
		};

		g_array_append_val(buckets, bucket);
	}
	return buckets;
}

GArray *reader_processes(struct reader *reader, uint64_t id, uint32_t pid, bool inner)
{
	GArray *processes = g_array_new(FALSE, FALSE, sizeof(struct stored_process));
	g_autoptr(GByteArray) encoded = g_byte_array_new();
	struct db *db = &reader->db;
	sqlite3_stmt *row;

	wire_put_varint(encoded, pid);
	if (id)
		row = db_query(db, "SELECT id FROM process WHERE identity = ?", id);
	else if (inner)
		row = db_query(db, "SELECT id FROM process WHERE instr(inner_pids, ?)", encoded);
	else
		row = db_query(db, "SELECT id FROM process WHERE pid = ?", pid);
	while (db_next(db, row)) {
		struct stored_process stored = { db_int(row, 0), NULL };

		stored.process = entities_process(&reader->entities, stored.id);
		if (stored.process)
			g_array_append_val(processes, stored);
	}
	return processes;
}

GArray *reader_boots(struct reader *reader)
{
	return db_column(&reader->db, "SELECT start FROM boot ORDER BY id DESC");
}

GHashTable *reader_marks(struct reader *reader, uint32_t owner)
{
	GHashTable *marks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	sqlite3_stmt *row =
		db_query(&reader->db, "SELECT name, time FROM mark WHERE owner = ?", owner);

	while (db_next(&reader->db, row))
		g_hash_table_insert(marks, g_strdup(db_text(row, 0) ?: ""), ID_KEY(db_int(row, 1)));
	return marks;
}

static void stored_recording_destroy(void *element)
{
	g_free(((struct stored_recording *)element)->recording.name);
	g_free(element);
}

static void read_recording_events(struct db *db, const GArray *events,
				  struct stored_recording *stored)
{
	sqlite3_stmt *row = db_query(db,
				     "SELECT event_id, lost FROM recording_event WHERE "
				     "recording_id = ? ORDER BY position",
				     stored->id);
	struct recording *recording = &stored->recording;

	while (db_next(db, row)) {
		STRUCTS_FOR_EACH(const struct stored_event, event, i, events) {
			if (event->id != db_int(row, 0) ||
			    recording->event_count == RECORDING_MAX_EVENTS)
				continue;
			stored->event_ids[recording->event_count] = event->id;
			recording->events[recording->event_count] = event->event;
			recording->lost[recording->event_count++] = db_int(row, 1);
		}
	}
}

const GPtrArray *reader_recordings(struct reader *reader, uint32_t owner)
{
	GPtrArray *recordings = g_hash_table_lookup(reader->recordings, ID_KEY(owner));
	g_autoptr(GArray) events = NULL;
	sqlite3_stmt *row;

	if (recordings)
		return recordings;
	recordings = g_ptr_array_new_with_free_func(stored_recording_destroy);
	g_hash_table_insert(reader->recordings, ID_KEY(owner), recordings);
	events = reader_events(reader);
	row = db_query(
		&reader->db,
		"SELECT id, name, start, end, rate FROM recording WHERE owner = ? ORDER BY id",
		owner);
	while (db_next(&reader->db, row)) {
		struct stored_recording stored = { .id = db_int(row, 0),
						   .recording = { .owner = owner,
								  .start = db_int(row, 2),
								  .end = db_int(row, 3),
								  .rate = db_int(row, 4) } };

		read_recording_events(&reader->db, events, &stored);
		if (!stored.recording.event_count)
			continue;
		stored.recording.name = g_strdup(db_text(row, 1) ?: "");
		g_ptr_array_add(recordings, g_memdup2(&stored, sizeof(stored)));
	}
	return recordings;
}

static void read_histogram(struct db *db, int64_t bucket, int64_t event, int64_t process,
			   GArray *cells)
{
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT process_id, symbol_id, samples, value FROM histogram "
			 "WHERE bucket_id = ? AND event_id = ? AND process_id BETWEEN ? AND ?",
			 bucket, event, process, process ?: INT64_MAX);

	while (db_next(db, row)) {
		struct cell cell = { .process = db_int(row, 0),
				     .symbol = db_int(row, 1),
				     .offset = CELL_NO_OFFSET,
				     .samples = db_int(row, 2),
				     .value = db_int(row, 3) };

		g_array_append_val(cells, cell);
	}
}

static struct diagnosis *diagnosis_of(struct reader *reader, struct cell cell, unsigned int details)
{
	if (!details_have(details, DETAIL_LATENCY))
		cell_drop_evidence(&cell);
	return cell.diagnosis ? entities_diagnosis(&reader->entities, cell.diagnosis) : NULL;
}

static void append_sample(struct reader *reader, const struct cell *cell, unsigned int details,
			  GArray *samples)
{
	struct entities *entities = &reader->entities;
	struct sample sample = { .leaf = { entities_symbol(entities, cell->symbol), cell->offset },
				 .samples = cell->samples,
				 .value = cell->value };

	if (details & DETAIL_PROCESS)
		sample.process = entities_process(entities, cell->process);
	if (details & DETAIL_STACK && cell->stack > 0)
		sample.stack = entities_stack(entities, cell->stack);
	if (details & DETAIL_CAUSE)
		sample.diagnosis = diagnosis_of(reader, *cell, details);
	if (reader->db.failure)
		return;
	if (cell->offset == CELL_FOLDED_OFFSET) {
		sample.leaf.offset = NO_OFFSET;
		sample.folded |= DETAIL_OFFSET;
	}
	sample.folded |= cell->stack == CELL_FOLDED_STACK ? DETAIL_STACK : 0;
	sample.folded |= sample.leaf.symbol->folded ? DETAIL_SYMBOL : 0;
	sample.folded |= sample.process && !sample.process->pid ? DETAIL_PID : 0;
	g_array_append_val(samples, sample);
}

void reader_scan(struct reader *reader, int64_t bucket, int64_t event, int64_t process,
		 unsigned int details, GArray *samples)
{
	struct db *db = &reader->db;
	GArray *cells = g_array_set_size(reader->cells, 0);

	if (is_late(reader))
		db_fail(db, SQLITE_INTERRUPT, "interrupted");
	if (details & (DETAIL_OFFSET | DETAIL_STACK | DETAIL_CAUSE))
		buckets_load_part(db, bucket, event, process, cells);
	else
		read_histogram(db, bucket, event, process, cells);
	for (guint at = 0; at < cells->len; at++)
		append_sample(reader, CELL(cells, at), details, samples);
}

void reader_scan_recording(struct reader *reader, int64_t recording, int64_t event,
			   unsigned int details, GArray *samples)
{
	g_autoptr(GArray) cells = recordings_load(&reader->db, recording);

	STRUCTS_FOR_EACH(const union timed_cell, timed, at, cells) {
		struct sample *sample;

		if (timed->cell.event != event)
			continue;
		append_sample(reader, &timed->cell, details, samples);
		if (reader->db.failure)
			return;
		sample = &g_array_index(samples, struct sample, samples->len - 1);
		sample->time = timed->time;
		sample->tid = timed->tid;
		sample->cpu = timed->cpu;
	}
}
