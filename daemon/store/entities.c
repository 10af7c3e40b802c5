#include "store/entities.h"

#include "cells/cells.h"
#include "cells/evidence_row.h"
#include "common/containers.h"

#define MAX_NAME_BYTES (40 << 20)
/* What one takes beyond its text. */
#define SYMBOL_BYTES 160
#define MAX_DIAGNOSES 20000

typedef void *entity_maker(struct entities *entities, sqlite3_stmt *row);

void entities_init(struct entities *entities, struct db *db)
{
	*entities =
		(struct entities){ .db = db,
				   .processes = id_table_create((GDestroyNotify)process_unref),
				   .objects = id_table_create((GDestroyNotify)object_unref),
				   .symbols = id_table_create((GDestroyNotify)symbol_unref),
				   .latencies = id_table_create((GDestroyNotify)diagnosis_unref),
				   .diagnoses =
					   g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
								 (GDestroyNotify)g_bytes_unref,
								 (GDestroyNotify)diagnosis_unref) };
}

void entities_clear(struct entities *entities)
{
	g_hash_table_unref(entities->processes);
	g_hash_table_unref(entities->objects);
	g_hash_table_unref(entities->symbols);
	g_hash_table_unref(entities->diagnoses);
	g_hash_table_unref(entities->latencies);
	for (size_t i = 0; i < G_N_ELEMENTS(entities->bare_diagnoses); i++)
		diagnosis_unref(entities->bare_diagnoses[i]);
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
	const struct pod names = { db_text(row, 10), db_text(row, 11), db_text(row, 12),
				   db_text(row, 13) };
	AUTO(pod) *pod =
		names.namespace && names.name && names.workload ? pod_create(&names) : NULL;
	struct wire inner = db_blob(row, 9);
	struct process process = { .id = db_int(row, 0),
				   .life = db_int(row, 1),
				   .started = db_int(row, 2),
				   .named = db_int(row, 3),
				   .pid = db_int(row, 4),
				   .uid = db_int(row, 5),
				   .folded_at = db_int(row, 6),
				   .cgroup = db_text(row, 7),
				   .pod = pod };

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
		   "inner_pids, namespace, pod, container, workload "
		   "FROM process JOIN cgroup ON cgroup.id = cgroup_id WHERE process.id = ?",
		   make_process);
}

static void *make_object(struct entities *entities G_GNUC_UNUSED, sqlite3_stmt *row)
{
	struct object object = { db_int(row, 0),  db_text(row, 1), db_text(row, 2),
				 db_text(row, 3), db_text(row, 4), db_text(row, 5) };

	return object.path ? object_create(&object) : NULL;
}

/* The symbol for what is folded in this object, which need not have a row. */
static struct symbol *rest_of(struct entities *entities, struct object *object, int64_t object_id)
{
	struct symbol *rest = g_hash_table_lookup(entities->symbols, ID_KEY(-object_id));

	if (!rest) {
		rest = symbol_create(
			&(struct symbol){ .object = object, .offset = NO_OFFSET, .folded = true });
		g_hash_table_insert(entities->symbols, ID_KEY(-object_id), rest);
	}
	return model_ref(rest);
}

static void *make_symbol(struct entities *entities, sqlite3_stmt *row)
{
	struct symbol symbol = { .name = db_text(row, 1),
				 .linkage_name = db_text(row, 2),
				 .offset = db_int(row, 3),
				 .size = db_int(row, 4) };

	symbol.object = get(
		entities, entities->objects, db_int(row, 0),
		"SELECT kind, path, build_id, digest, advice, debug_link FROM object WHERE id = ?",
		make_object);
	if (!symbol.object)
		return NULL;
	if (symbol.offset == NO_OFFSET)
		return rest_of(entities, symbol.object, db_int(row, 0));
	entities->is_full |= entities->name_bytes > MAX_NAME_BYTES;
	if (entities->is_full)
		return rest_of(entities, symbol.object, db_int(row, 0));
	entities->name_bytes +=
		SYMBOL_BYTES + sqlite3_column_bytes(row, 1) + sqlite3_column_bytes(row, 2);
	return symbol_create(&symbol);
}

struct symbol *entities_symbol(struct entities *entities, int64_t id)
{
	return get(entities, entities->symbols, id,
		   "SELECT object_id, name, linkage_name, offset, size FROM symbol "
		   "CROSS JOIN name ON name.id = name_id WHERE symbol.id = ?",
		   make_symbol);
}

struct stack *entities_stack(struct entities *entities, struct wire string)
{
	struct stack_string stack = stack_string_open(string);
	struct frame callers[MAX_FRAMES];
	uint32_t depth = 0;

	while (stack_string_next(&stack)) {
		struct symbol *symbol = entities_symbol(entities, stack.symbol);

		if (!symbol)
			return NULL;
		if (symbol->folded || depth == MAX_FRAMES)
			return stack_create(callers, depth, true);
		callers[depth++] =
			(struct frame){ symbol, stack.flags & STACK_LACKS_CALL_SITES
							? NO_OFFSET
							: symbol->offset + stack.offset };
	}
	if (!stack.rest.failed)
		return stack_create(callers, depth, stack.flags & STACK_IS_CUT);
	db_fail(entities->db, SQLITE_CORRUPT, "a stack is malformed");
	return NULL;
}

static bool read_evidence(struct entities *entities, struct wire string,
			  struct diagnosis *diagnosis)
{
	struct evidence_row stored;

	if (!evidence_row_decode(string, &stored))
		return false;
	*diagnosis = stored.figures;
	for (unsigned int i = 0; i < diagnosis->sharer_count; i++) {
		struct frame *frame = &diagnosis->sharers[i].frame;

		frame->symbol = entities_symbol(entities, stored.symbols[i]);
		if (!frame->symbol)
			return false;
		frame->offset =
			frame->symbol->folded ? NO_OFFSET : frame->offset + frame->symbol->offset;
	}
	return true;
}

static struct diagnosis *make_diagnosis(struct entities *entities, const struct cell *cell,
					struct wire evidence)
{
	struct diagnosis model = { 0 };
	bool is_sound = !evidence.left || read_evidence(entities, evidence, &model);

	model.cause = cell_cause(cell);
	model.level = cell_level(cell);
	if (is_sound && model.cause < CAUSES && model.level < LEVELS)
		return diagnosis_create(&model);
	db_fail(entities->db, SQLITE_CORRUPT, "a diagnosis is malformed");
	return NULL;
}

struct diagnosis *entities_diagnosis(struct entities *entities, const struct cell *cell,
				     struct wire evidence)
{
	uint8_t kind = cell_diagnosis(cell_cause(cell), cell_level(cell), 0);
	struct diagnosis **bare = &entities->bare_diagnoses[kind], *diagnosis = NULL;

	if (evidence.left) {
		GByteArray *bytes = g_byte_array_append(g_byte_array_new(), &kind, 1);
		g_autoptr(GBytes) key = g_byte_array_free_to_bytes(
			g_byte_array_append(bytes, evidence.at, evidence.left));

		diagnosis = g_hash_table_lookup(entities->diagnoses, key);
		if (!diagnosis && g_hash_table_size(entities->diagnoses) < MAX_DIAGNOSES) {
			diagnosis = make_diagnosis(entities, cell, evidence);
			g_hash_table_insert(entities->diagnoses, g_steal_pointer(&key), diagnosis);
		}
		entities->lacks_evidence |= !diagnosis;
	}
	if (!diagnosis && !*bare && kind)
		*bare = make_diagnosis(entities, cell, wire_over(NULL, 0));
	return diagnosis ?: *bare;
}

struct diagnosis *entities_latency(struct entities *entities, const struct cell *cell,
				   struct wire evidence)
{
	uint32_t latency = evidence_row_latency(evidence);
	uint64_t key =
		(uint64_t)latency << 8 | cell_diagnosis(cell_cause(cell), cell_level(cell), 0);
	struct diagnosis *timed = g_hash_table_lookup(entities->latencies, ID_KEY(key)), *bare;

	if (timed)
		return timed;
	bare = entities_diagnosis(entities, cell, wire_over(NULL, 0));
	if (!latency || entities->db->failure ||
	    g_hash_table_size(entities->latencies) >= MAX_DIAGNOSES)
		return bare;
	timed = diagnosis_create(&(struct diagnosis){
		.cause = cell_cause(cell), .level = cell_level(cell), .latency_ns = latency });
	g_hash_table_insert(entities->latencies, ID_KEY(key), timed);
	return timed;
}
