#include "store/recordings.h"

#include "common/containers.h"
#include "store/evidence_row.h"

#define KEPT_FOR_EACH_OWNER 50

/* What these usually take in a blob, or in a row with its indexes. */
#define SAMPLE_BYTES 18
#define CALLER_BYTES 4
#define PROCESS_BYTES 110
#define DIAGNOSIS_BYTES 3
#define FIGURES_BYTES 16
#define SHARER_BYTES 20

_Static_assert(offsetof(union timed_cell, cell.diagnosis) == TIMED_CELL_MEMBERS * sizeof(uint64_t),
	       "all the others are in `members`");

/* Each member is written as its difference from the sample before. */
static GByteArray *encode(struct dictionary *dictionary, const struct recording *recording,
			  GByteArray *diagnoses)
{
	GByteArray *blob = g_byte_array_new();
	union timed_cell last = { 0 };
	bool diagnosed = false;

	STRUCTS_FOR_EACH(const struct sample, sample, i, recording->samples) {
		union timed_cell next = { .time = sample->time,
					  .tid = sample->tid,
					  .cpu = sample->cpu };

		next.cell = dictionary_cell(dictionary, &recording->events[sample->event], sample);
		for (int member = 0; member < TIMED_CELL_MEMBERS; member++)
			wire_put_signed(blob, next.members[member] - last.members[member]);
		wire_put_varint(diagnoses, next.cell.diagnosis);
		diagnosed |= next.cell.diagnosis != 0;
		last = next;
	}
	if (!diagnosed)
		g_byte_array_set_size(diagnoses, 0);
	return blob;
}

static int64_t bytes_if_new(GHashTable *seen, const struct symbol *symbol)
{
	int64_t bytes;

	if (!g_hash_table_add(seen, (void *)symbol))
		return 0;
	bytes = db_row_bytes(strlen(symbol->name ?: "") + strlen(symbol->linkage_name ?: ""));
	if (g_hash_table_add(seen, symbol->object))
		bytes += db_row_bytes(2 * strlen(symbol->object->path));
	return bytes;
}

/* Equal stacks need not be one object. */
static uint64_t stack_hash(const struct stack *stack)
{
	uint64_t hash = stack->truncated;

	for (uint32_t i = 0; i < stack->depth; i++)
		hash = hash_mix(hash_mix(hash, (uintptr_t)stack->callers[i].symbol),
				stack->callers[i].offset);
	return hash;
}

static int64_t evidence_bytes_if_new(GHashTable *seen, const struct diagnosis *diagnosis)
{
	int64_t bytes = db_row_bytes(FIGURES_BYTES + diagnosis->sharer_count * SHARER_BYTES);

	if (!diagnosis_has_evidence(diagnosis) ||
	    !g_hash_table_add(seen, ID_KEY(diagnosis_hash(diagnosis))))
		return 0;
	for (unsigned int i = 0; i < diagnosis->sharer_count; i++)
		bytes += bytes_if_new(seen, diagnosis->sharers[i].frame.symbol);
	return bytes;
}

int64_t recordings_estimate(const struct recording *recording)
{
	g_autoptr(GHashTable) seen = id_table_create(NULL);
	int64_t bytes = db_row_bytes((int64_t)recording->samples->len * SAMPLE_BYTES);

	STRUCTS_FOR_EACH(const struct sample, sample, i, recording->samples) {
		const struct stack *stack = sample->stack;

		bytes += g_hash_table_add(seen, ID_KEY(sample->process->id)) ? PROCESS_BYTES : 0;
		bytes += bytes_if_new(seen, sample->leaf.symbol);
		if (sample->diagnosis)
			bytes += DIAGNOSIS_BYTES + evidence_bytes_if_new(seen, sample->diagnosis);
		if (!stack || !g_hash_table_add(seen, ID_KEY(stack_hash(stack))))
			continue;
		bytes += db_row_bytes((int64_t)stack->depth * CALLER_BYTES);
		for (uint32_t at = 0; at < stack->depth; at++)
			bytes += bytes_if_new(seen, stack->callers[at].symbol);
	}
	return bytes;
}

int64_t recordings_find_by_name(struct db *db, const struct recording *recording)
{
	return db_value(db, "SELECT id FROM recording WHERE owner = ? AND name = ?",
			recording->owner, recording->name);
}

void recordings_delete(struct db *db, int64_t id)
{
	db_value(db, "DELETE FROM recording_event WHERE recording_id = ?", id);
	db_value(db, "DELETE FROM recording WHERE id = ?", id);
}

void recordings_write(struct dictionary *dictionary, const struct recording *recording)
{
	g_autoptr(GByteArray) diagnoses = g_byte_array_new();
	g_autoptr(GByteArray) blob = encode(dictionary, recording, diagnoses);
	struct db *db = dictionary->db;
	int64_t owner = recording->owner;
	int64_t id;

	recordings_delete(db, recordings_find_by_name(db, recording));
	recordings_delete(db, db_value(db,
				       "SELECT id FROM recording WHERE owner = ? ORDER BY id DESC "
				       "LIMIT 1 OFFSET ?",
				       owner, KEPT_FOR_EACH_OWNER - 1));
	id = db_insert(db,
		       "INSERT INTO recording VALUES (NULL, ?, ?, ?, ?, ?, coalesce(?, x''), ?)",
		       owner, recording->name, recording->start, recording->end, recording->rate,
		       blob, diagnoses->len ? diagnoses : NULL);
	for (unsigned int i = 0; i < recording->event_count; i++)
		db_value(db, "INSERT INTO recording_event VALUES (?, ?, ?, ?)", id, i,
			 dictionary_event(dictionary, &recording->events[i]), recording->lost[i]);
}

GArray *recordings_load(struct db *db, int64_t id)
{
	GArray *cells = g_array_new(FALSE, FALSE, sizeof(union timed_cell));
	sqlite3_stmt *row =
		db_query(db, "SELECT samples, diagnoses FROM recording WHERE id = ?", id);

	while (db_next(db, row)) {
		struct wire blob = db_blob(row, 0), diagnoses = db_blob(row, 1);
		bool diagnosed = diagnoses.left;
		union timed_cell timed = { 0 };

		while (wire_more(&blob)) {
			for (int member = 0; member < TIMED_CELL_MEMBERS; member++)
				timed.members[member] += wire_signed(&blob);
			timed.cell.diagnosis = diagnosed ? wire_up_to(&diagnoses, INT64_MAX) : 0;
			g_array_append_val(cells, timed);
		}
		if (blob.failed || diagnoses.failed || diagnoses.left)
			db_fail(db, SQLITE_CORRUPT, "a recording's samples are malformed");
	}
	return cells;
}
