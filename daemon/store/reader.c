#include "store/reader.h"

#include "common/containers.h"
#include "pmu/pmu.h"
#include "store/cell_blob.h"
#include "store/db_files.h"
#include "store/entities.h"
#include "store/histogram.h"
#include "store/recordings.h"
#include "store/rollup.h"
#include "store/state_dir.h"
#include "store/tiers.h"

#define STEPS_BETWEEN_CHECKS 50000

struct reader {
	struct db db;
	struct entities entities;
	GHashTable *recordings; /* by owner */
	struct cell_reader *cells;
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

static void begin_on_file(struct reader *reader, enum db_mode mode)
{
	db_open(&reader->db, mode);
	begin(reader);
	if (db_files_are_outdated(&reader->db))
		db_fail(&reader->db, SQLITE_READONLY,
			"it has an older format, and could not be upgraded");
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
	begin_on_file(reader, DB_READ_ONLY);
	if (cannot_be_opened(&reader->db) && state_dir_is_immutable()) {
		db_close(&reader->db);
		begin_on_file(reader, DB_IMMUTABLE);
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
	reader->cells = cell_reader_create();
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
	cell_reader_destroy(reader->cells);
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
		"SELECT id, parent_id, start, end, tier, finest, folded, covered, lost, made_up, "
		"open, folding, abridged, fuller_cells, marked "
		"FROM bucket CROSS JOIN coverage ON bucket_id = id AND event_id = ? "
		"WHERE end > ? AND start < ? ORDER BY tier, id",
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
			.coverage = { db_int(row, 7), db_int(row, 8), db_int(row, 9) },
			.is_open = db_int(row, 10),
			.folding = db_int(row, 11),
			.is_abridged = db_int(row, 12),
			.has_fuller_cells = db_int(row, 13),
			.is_sealed = db_int(row, 14) == MARKED_AS_SEALED,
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

char *reader_boot_id(struct reader *reader, int64_t time)
{
	sqlite3_stmt *row = db_query(&reader->db,
				     "SELECT boot_id FROM boot "
				     "ORDER BY iif(start <= ?, start, NULL) DESC, id LIMIT 1",
				     time);
	char *id = NULL;

	while (db_next(&reader->db, row))
		id = g_strdup(db_text(row, 0));
	return id;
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
	row = db_query(&reader->db,
		       "SELECT id, name, start, end, rate, shortened FROM recording WHERE owner = "
		       "? ORDER BY id",
		       owner);
	while (db_next(&reader->db, row)) {
		struct stored_recording stored = { .id = db_int(row, 0),
						   .recording = { .owner = owner,
								  .start = db_int(row, 2),
								  .end = db_int(row, 3),
								  .rate = db_int(row, 4),
								  .shortened = db_int(row, 5) } };

		read_recording_events(&reader->db, events, &stored);
		if (!stored.recording.event_count)
			continue;
		stored.recording.name = g_strdup(db_text(row, 1) ?: "");
		g_ptr_array_add(recordings, g_memdup2(&stored, sizeof(stored)));
	}
	return recordings;
}

/* One scan, and what it has made of the blob that it is in. */
struct scanning {
	struct reader *reader;
	const struct scan *scan;
	uint32_t stack_number;
	struct stack *stack;
	int64_t symbol_id;
	struct symbol *symbol;
};

static void forget_stack(struct scanning *scanning)
{
	scanning->stack_number = CELL_NO_STACK;
	g_clear_pointer(&scanning->stack, stack_unref);
}

static struct stack *stack_of(struct scanning *scanning, uint32_t number)
{
	struct reader *reader = scanning->reader;

	if (number != scanning->stack_number) {
		forget_stack(scanning);
		scanning->stack_number = number;
		if (number >= CELL_FIRST_STRING)
			scanning->stack = entities_stack(&reader->entities,
							 cell_reader_string(reader->cells, number));
	}
	return scanning->stack;
}

static struct diagnosis *diagnosis_of(struct reader *reader, const struct cell *cell,
				      unsigned int details)
{
	struct wire evidence = wire_over(NULL, 0);

	if (details_have(details, DETAIL_LATENCY) && cell_evidence(cell))
		evidence = cell_reader_string(reader->cells, cell_evidence(cell));
	if (!cell->diagnosis)
		return NULL;
	return details_have(details, DETAIL_EVIDENCE)
		       ? entities_diagnosis(&reader->entities, cell, evidence)
		       : entities_latency(&reader->entities, cell, evidence);
}

static void name_thread(const struct reader *reader, const struct cell *cell, struct sample *sample)
{
	struct wire name;

	sample->folded |= cell->thread == CELL_FOLDED_THREAD ? DETAIL_THREAD : 0;
	if (cell->thread < CELL_FIRST_STRING)
		return;
	name = cell_reader_string(reader->cells, cell->thread);
	sample->thread = thread_name_from(name.at, name.left);
}

/* `sample` has its process, and in a recording its moment. */
static void hand_over(struct scanning *scanning, const struct cell *cell, struct sample sample)
{
	const struct scan *scan = scanning->scan;
	struct reader *reader = scanning->reader;

	if (!scanning->symbol || cell->symbol != scanning->symbol_id)
		scanning->symbol = entities_symbol(&reader->entities, cell->symbol);
	scanning->symbol_id = cell->symbol;
	if (scan->details & DETAIL_STACK)
		sample.stack = stack_of(scanning, cell->stack);
	if (scan->details & DETAIL_CAUSE)
		sample.diagnosis = diagnosis_of(reader, cell, scan->details);
	if (scan->details & DETAIL_THREAD)
		name_thread(reader, cell, &sample);
	if (reader->db.failure)
		return;
	sample.leaf = (struct frame){ scanning->symbol, NO_OFFSET };
	sample.samples = cell->samples;
	sample.value = cell->value;
	if (scanning->symbol->folded)
		sample.folded |= DETAIL_SYMBOL | DETAIL_OFFSET;
	else if (cell->offset == CELL_FOLDED_OFFSET)
		sample.folded |= DETAIL_OFFSET;
	else if (cell->offset != CELL_NO_OFFSET)
		sample.leaf.offset = scanning->symbol->offset + cell->offset - CELL_FIRST_OFFSET;
	sample.folded |= cell->stack == CELL_FOLDED_STACK ? DETAIL_STACK : 0;
	if (scan->takes_both_halves && cell->views == CELL_BY_LINE)
		sample.folded |= HALF_WITH_LINE;
	if (scan->takes_both_halves && cell->views == CELL_BY_STACK)
		sample.folded |= HALF_WITH_CALLERS;
	sample.folded |= sample.process && !sample.process->pid ? DETAIL_PID : 0;
	scan->take(scan->context, &sample);
}

/* Whether the scan wants its samples. Sets `process` if the scan needs that. */
static bool admit(struct scanning *scanning, int64_t id, struct process **process)
{
	const struct scan *scan = scanning->scan;

	if (!(scan->details & DETAIL_PROCESS))
		return true;
	*process = entities_process(&scanning->reader->entities, id);
	return *process && (!scan->wants || scan->wants(scan->context, *process));
}

static void scan_histogram(struct scanning *scanning, const struct stored_bucket *bucket)
{
	const struct scan *scan = scanning->scan;
	struct db *db = &scanning->reader->db;
	bool by_host = scan->is_brief && bucket->is_abridged && !scan->process &&
		       !(scan->details & DETAIL_PROCESS);
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT process_id, symbol_id, samples, value FROM histogram "
			 "WHERE bucket_id = ? AND event_id = ? AND process_id BETWEEN ? AND ?",
			 bucket->id, scan->event, by_host ? HISTOGRAM_WHOLE_HOST : scan->process ?: 1,
			 by_host ? HISTOGRAM_WHOLE_HOST : scan->process ?: INT64_MAX);
	struct sample sample = { 0 };
	bool is_wanted = false;

	for (int64_t last = -1, process; db_next(db, row); last = process) {
		process = db_int(row, 0);
		if (process != last)
			is_wanted = admit(scanning, process, &sample.process);
		if (is_wanted)
			hand_over(scanning,
				  &(struct cell){ .symbol = db_int(row, 1),
						  .samples = db_int(row, 2),
						  .value = db_int(row, 3) },
				  sample);
	}
}

static void hand_over_if_picked(struct scanning *scanning, struct cell cell,
				struct process *process)
{
	const struct scan *scan = scanning->scan;

	if (!scan->picks || scan->picks(scan->context, &cell.samples, &cell.value))
		hand_over(scanning, &cell, (struct sample){ .process = process });
}

static void scan_cells(struct scanning *scanning, int64_t id, struct process *process)
{
	const struct scan *scan = scanning->scan;
	struct reader *reader = scanning->reader;
	uint32_t view = scan->takes_both_halves	       ? CELL_IN_BOTH_VIEWS
			: scan->details & DETAIL_STACK ? CELL_BY_STACK
						       : CELL_BY_LINE;
	sqlite3_stmt *row = db_query(&reader->db, "SELECT cells FROM detail WHERE id = ?", id);
	const struct cell *cell;

	while (db_next(&reader->db, row)) {
		cell_reader_open(reader->cells, db_blob(row, 0));
		while (!reader->db.failure && (cell = cell_reader_next(reader->cells)))
			if (cell->event == scan->event && cell->views & view)
				hand_over_if_picked(scanning, *cell, process);
		if (reader->cells->failed)
			db_fail(&reader->db, SQLITE_CORRUPT,
				"a blob of the detail table is malformed");
		forget_stack(scanning);
	}
}

static void check_deadline(struct reader *reader)
{
	if (is_late(reader))
		db_fail(&reader->db, SQLITE_INTERRUPT, "interrupted");
}

static bool is_answered_by_histogram(const struct stored_bucket *bucket, const struct scan *scan)
{
	/* An abridged one has only the largest pids. */
	if (scan->process && bucket->is_abridged)
		return false;
	return scan->is_brief || !bucket->has_fuller_cells;
}

void reader_scan(struct reader *reader, const struct stored_bucket *bucket, const struct scan *scan)
{
	struct scanning scanning = { .reader = reader, .scan = scan };
	struct process *process = NULL;
	struct db *db = &reader->db;

	check_deadline(reader);
	if (!(scan->details & (DETAIL_OFFSET | DETAIL_STACK | DETAIL_CAUSE | DETAIL_THREAD)) &&
	    is_answered_by_histogram(bucket, scan)) {
		scan_histogram(&scanning, bucket);
		return;
	}
	for (sqlite3_stmt *row = db_query(db,
					  "SELECT id, process_id FROM detail "
					  "WHERE bucket_id = ? AND process_id BETWEEN ? AND ?",
					  bucket->id, scan->process, scan->process ?: INT64_MAX);
	     db_next(db, row);)
		if (admit(&scanning, db_int(row, 1), &process))
			scan_cells(&scanning, db_int(row, 0), process);
}

void reader_scan_recording(struct reader *reader, int64_t recording, const struct scan *scan)
{
	struct scanning scanning = { .reader = reader, .scan = scan };
	g_autoptr(GByteArray) room = g_byte_array_new();
	struct db *db = &reader->db;
	sqlite3_stmt *row = db_query(
		db, "SELECT moments, cells FROM recording_part WHERE recording_id = ? ORDER BY id",
		recording);

	while (db_next(db, row)) {
		struct wire columns[MOMENT_MEMBERS];
		bool is_sound = columns_unpack(db_blob(row, 0), room, columns, MOMENT_MEMBERS);
		union moment moment = { 0 };
		const struct cell *cell;

		cell_reader_open(reader->cells, db_blob(row, 1));
		while (is_sound && !db->failure && (cell = cell_reader_next(reader->cells))) {
			struct sample sample = { 0 };

			is_sound = moment_read(columns, &moment);
			sample.time = moment.time;
			sample.tid = moment.tid;
			sample.cpu = moment.cpu;
			if (is_sound && cell->event == scan->event &&
			    admit(&scanning, moment.process, &sample.process))
				hand_over(&scanning, cell, sample);
		}
		if (!is_sound || reader->cells->failed)
			db_fail(db, SQLITE_CORRUPT, "a recording's samples are malformed");
		forget_stack(&scanning);
		check_deadline(reader);
	}
}

bool reader_has_folded_names(const struct reader *reader)
{
	return reader->entities.is_full || reader->entities.lacks_evidence;
}
