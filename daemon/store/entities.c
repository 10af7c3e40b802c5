#include "store/entities.h"

#include "common/containers.h"
#include "store/cells.h"
#include "store/evidence_row.h"

typedef void *entity_maker(struct entities *entities, sqlite3_stmt *row);

void entities_init(struct entities *entities, struct db *db)
{
	*entities =
		(struct entities){ .db = db,
				   .processes = id_table_create((GDestroyNotify)process_unref),
				   .objects = id_table_create((GDestroyNotify)object_unref),
				   .symbols = id_table_create((GDestroyNotify)symbol_unref),
				   .stacks = id_table_create((GDestroyNotify)stack_unref),
				   .diagnoses = id_table_create((GDestroyNotify)diagnosis_unref) };
}

void entities_clear(struct entities *entities)
{
	g_hash_table_unref(entities->processes);
	g_hash_table_unref(entities->objects);
	g_hash_table_unref(entities->symbols);
	g_hash_table_unref(entities->stacks);
	g_hash_table_unref(entities->diagnoses);
}

static void *get(struct entities *entities, GHashTable *known, int64_t id, const char *sql,
		 entity_maker *make)
{
	void *entity = g_hash_table_lookup(known, ID_KEY(id));
	sqlite3_stmt *row;

	if (entity)
		return entity;
	row = db_query(entities->db, sql, id);
	if (db_next(entities->db, row))
		entity = make(entities, row);
	if (entity)
		g_hash_table_insert(known, ID_KEY(id), entity);
	else
		db_fail(entities->db, SQLITE_CORRUPT,
			"a row that samples refer to is missing or malformed");
	return entity;
}

static void *make_process(struct entities *entities G_GNUC_UNUSED, sqlite3_stmt *row)
{
	struct wire inner = db_blob(row, 9);
	struct process process = { .id = db_int(row, 0),
				   .life = db_int(row, 1),
				   .started = db_int(row, 2),
				   .named = db_int(row, 3),
				   .pid = db_int(row, 4),
				   .uid = db_int(row, 5),
				   .folded_at = db_int(row, 6),
				   .cgroup = db_text(row, 7) };

	g_strlcpy(process.comm, db_text(row, 8) ?: "", sizeof(process.comm));
	for (int i = 0; i < INNER_PID_LEVELS && wire_more(&inner); i++) {
		process.inner[i].namespace = wire_varint(&inner);
		process.inner[i].pid = wire_varint(&inner);
	}
	return process_create(&process);
}

struct process *entities_process(struct entities *entities, int64_t id)
{
	return get(entities, entities->processes, id,
		   "SELECT identity, life, started, named, pid, uid, folded_at, path, comm, "
		   "inner_pids FROM process JOIN cgroup ON cgroup.id = cgroup_id "
		   "WHERE process.id = ?",
		   make_process);
}

static void *make_object(struct entities *entities G_GNUC_UNUSED, sqlite3_stmt *row)
{
	struct object object = { db_int(row, 0), db_text(row, 1), db_text(row, 2), db_text(row, 3),
				 db_text(row, 4) };

	return object.path ? object_create(&object) : NULL;
}

static void *make_symbol(struct entities *entities, sqlite3_stmt *row)
{
	struct symbol symbol = { .name = db_text(row, 1),
				 .linkage_name = db_text(row, 2),
				 .offset = db_int(row, 3),
				 .size = db_int(row, 4),
				 .folded = db_int(row, 3) == -1 };

	symbol.object = get(entities, entities->objects, db_int(row, 0),
			    "SELECT kind, path, build_id, digest, advice FROM object WHERE id = ?",
			    make_object);
	return symbol.object ? symbol_create(&symbol) : NULL;
}

struct symbol *entities_symbol(struct entities *entities, int64_t id)
{
	return get(entities, entities->symbols, id,
		   "SELECT object_id, name, linkage_name, offset, size FROM symbol WHERE id = ?",
		   make_symbol);
}

static void *make_stack(struct entities *entities, sqlite3_stmt *row)
{
	struct wire blob = db_blob(row, 0);
	bool truncated = wire_varint(&blob);
	struct frame callers[MAX_FRAMES];
	uint32_t depth = 0;

	for (; wire_more(&blob) && depth < MAX_FRAMES; depth++) {
		struct symbol *symbol = entities_symbol(entities, wire_varint(&blob));

		if (!symbol)
			return NULL;
		callers[depth] = (struct frame){ symbol, symbol->offset + wire_signed(&blob) };
	}
	return blob.failed ? NULL : stack_create(callers, depth, truncated || blob.left);
}

struct stack *entities_stack(struct entities *entities, int64_t id)
{
	return get(entities, entities->stacks, id, "SELECT callers FROM stack WHERE id = ?",
		   make_stack);
}

static bool read_evidence(struct entities *entities, int64_t id, struct diagnosis *diagnosis)
{
	sqlite3_stmt *row = db_query(entities->db, "SELECT figures FROM evidence WHERE id = ?", id);
	struct evidence_row stored;

	if (!db_next(entities->db, row) || !evidence_row_decode(db_blob(row, 0), &stored))
		return false;
	*diagnosis = stored.figures;
	for (unsigned int i = 0; i < diagnosis->sharer_count; i++) {
		struct frame *frame = &diagnosis->sharers[i].frame;

		frame->symbol = entities_symbol(entities, stored.symbols[i]);
		if (!frame->symbol)
			return false;
		frame->offset += frame->symbol->offset;
	}
	return true;
}

struct diagnosis *entities_diagnosis(struct entities *entities, int64_t number)
{
	struct diagnosis *known = g_hash_table_lookup(entities->diagnoses, ID_KEY(number));
	int64_t evidence = diagnosis_number_evidence(number);
	struct diagnosis model = { 0 };
	bool is_sound;

	if (known)
		return known;
	is_sound = !evidence || read_evidence(entities, evidence, &model);
	model.cause = diagnosis_number_cause(number);
	model.level = diagnosis_number_level(number);
	if (!is_sound || model.cause >= CAUSES || model.level >= LEVELS) {
		db_fail(entities->db, SQLITE_CORRUPT, "a diagnosis is missing or malformed");
		return NULL;
	}
	known = diagnosis_create(&model);
	g_hash_table_insert(entities->diagnoses, ID_KEY(number), known);
	return known;
}
