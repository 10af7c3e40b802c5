#include "store/dictionary.h"

#include "cells/evidence_row.h"
#include "common/containers.h"

#define FOLDED_SYMBOL_OFFSET (-1)

#define PROCESS_ROW_BYTES 110
#define SYMBOL_ROW_BYTES 40
#define LONGEST_CALLER (2 * WIRE_LONGEST_VARINT)

struct dictionary *dictionary_create(struct db *db)
{
	struct dictionary empty = { .db = db,
				    .ids = id_table_create(NULL),
				    .strings = id_table_create(NULL),
				    .rests_of_objects = id_table_create(NULL),
				    .rests_of_processes = id_table_create(NULL),
				    .blob = g_byte_array_new(),
				    .max_added_bytes = INT64_MAX };

	return g_memdup2(&empty, sizeof(empty));
}

void dictionary_destroy(struct dictionary *dictionary)
{
	g_hash_table_unref(dictionary->ids);
	g_hash_table_unref(dictionary->strings);
	g_hash_table_unref(dictionary->rests_of_objects);
	g_hash_table_unref(dictionary->rests_of_processes);
	g_byte_array_unref(dictionary->blob);
	g_free(dictionary);
}

static bool take_room(struct dictionary *dictionary, int64_t bytes)
{
	bool has_room = dictionary->added_bytes < dictionary->max_added_bytes;

	dictionary->added_bytes += has_room ? bytes : 0;
	dictionary->has_run_out |= !has_room;
	return has_room;
}

static int64_t recall(GHashTable *table, const void *key)
{
	return (intptr_t)g_hash_table_lookup(table, key);
}

static int64_t remember(GHashTable *table, const void *key, int64_t id)
{
	g_hash_table_insert(table, (void *)key, ID_KEY(id));
	return id;
}

/* Hashes are stored, so this must never change. Rows are compared whole as well. */
static uint64_t stored_hash(const void *data, size_t size)
{
	const uint8_t *bytes = data;
	uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ bytes[i]) * 0x100000001b3;
	return hash;
}

static int64_t short_hash(const void *data, size_t size)
{
	return stored_hash(data, size) >> 33;
}

int64_t dictionary_event(struct dictionary *dictionary, const struct event *event)
{
	struct db *db = dictionary->db;
	int64_t id = recall(dictionary->ids, event);

	if (id)
		return id;
	id = db_value(
		db,
		"SELECT id FROM event WHERE name = ? AND native = ? AND cpu = ? AND config = ? "
		"AND config1 = ? AND precise = ?",
		event->name, event->native, event->cpu, event->config, event->config1,
		event->precise);
	if (!id)
		id = db_insert(db, "INSERT INTO event VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			       event->name, event->native, event->cpu, event->config,
			       event->config1, event->precise, event->generic, event->source,
			       event->unit, event->description);
	return remember(dictionary->ids, event, id);
}

static int64_t find_cgroup(struct db *db, const char *path)
{
	return db_value(db, "SELECT id FROM cgroup WHERE path = ?", path);
}

static int64_t add_cgroup(struct db *db, const char *path)
{
	return db_insert(db, "INSERT INTO cgroup (path) VALUES (?)", path);
}

static int64_t find_process(struct db *db, const struct process *process, int64_t cgroup)
{
	return db_value(db,
			"SELECT id FROM process WHERE identity = ? AND uid = ? AND cgroup_id = ?",
			process->id, process->uid, cgroup);
}

static int64_t add_process(struct db *db, const struct process *process, int64_t cgroup)
{
	g_autoptr(GByteArray) inner = g_byte_array_new();

	for (int i = 0; i < INNER_PID_LEVELS && process->inner[i].pid; i++) {
		wire_put_varint(inner, process->inner[i].namespace);
		wire_put_varint(inner, process->inner[i].pid);
	}
	return db_insert(db, "INSERT INTO process VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
			 process->id, process->uid, cgroup, process->life, process->pid,
			 process->comm, process->started, process->named,
			 inner->len ? inner : NULL);
}

static int64_t folded_process(struct db *db, const char *comm, uint32_t uid, int64_t cgroup)
{
	struct process folded = { .uid = uid };

	g_strlcpy(folded.comm, comm, sizeof(folded.comm));
	folded.id = stored_hash(folded.comm, strlen(folded.comm)) >> 1;
	return find_process(db, &folded, cgroup) ?: add_process(db, &folded, cgroup);
}

static int64_t rest_of_user(struct db *db, uint32_t uid)
{
	return folded_process(db, OTHER_NAME, uid, find_cgroup(db, "") ?: add_cgroup(db, ""));
}

/* All the rows of a process have the name that it had last. */
static void update_name(struct db *db, const struct process *process)
{
	sqlite3_stmt *row = db_query(
		db, "SELECT comm, named FROM process WHERE identity = ? ORDER BY named DESC",
		process->id);
	struct process latest = *process;
	bool differs = false;

	while (db_next(db, row)) {
		if (db_int(row, 1) >= latest.named) {
			g_strlcpy(latest.comm, db_text(row, 0) ?: "", sizeof(latest.comm));
			latest.named = db_int(row, 1);
		}
		differs |= db_int(row, 1) < latest.named;
	}
	if (differs)
		db_value(db,
			 "UPDATE process SET comm = ?1, named = ?2 WHERE identity = ?3 AND named < "
			 "?2",
			 latest.comm, latest.named, process->id);
}

void dictionary_name_pod(struct dictionary *dictionary, const char *cgroup, const struct pod *pod)
{
	db_value(dictionary->db,
		 "UPDATE cgroup SET namespace = ?1, pod = ?2, container = ?3, workload = ?4 "
		 "WHERE path = ?5 AND (pod IS NULL OR (container IS NULL AND ?3 IS NOT NULL))",
		 pod->namespace, pod->name, pod->container, pod->workload, cgroup);
}

static size_t cgroup_bytes(const struct process *process)
{
	const struct pod *pod = process->pod;

	return 2 * strlen(process->cgroup) +
	       (pod ? strlen(pod->namespace) + strlen(pod->name) + strlen(pod->container ?: "") +
				strlen(pod->workload)
		    : 0);
}

int64_t dictionary_process(struct dictionary *dictionary, const struct process *process)
{
	struct db *db = dictionary->db;
	int64_t id = recall(dictionary->ids, process), cgroup;

	if (id)
		return id;
	cgroup = find_cgroup(db, process->cgroup);
	id = find_process(db, process, cgroup);
	if (!id && take_room(dictionary, PROCESS_ROW_BYTES + (cgroup ? 0 : cgroup_bytes(process))))
		id = add_process(db, process, cgroup ?: add_cgroup(db, process->cgroup));
	update_name(db, process);
	if (process->pod)
		dictionary_name_pod(dictionary, process->cgroup, process->pod);
	return remember(dictionary->ids, process, id ?: rest_of_user(db, process->uid));
}

/* 0 if it has no row, and there is no room for one that is not `needed`. */
static int64_t object_id(struct dictionary *dictionary, const struct object *object, bool needed)
{
	struct db *db = dictionary->db;
	int64_t id = recall(dictionary->ids, object);

	if (id)
		return id;
	id = db_value(db, "SELECT id FROM object WHERE path = ? AND digest = ? AND kind = ?",
		      object->path, object->digest, object->kind);
	if (id)
		db_value(db, "UPDATE object SET advice = ?1 WHERE id = ?2 AND advice IS NOT ?1",
			 object->advice, id);
	else if (needed || take_room(dictionary, db_row_bytes(2 * strlen(object->path))))
		id = db_insert(db, "INSERT INTO object VALUES (NULL, ?, ?, ?, ?, ?, ?)",
			       object->path, object->digest, object->kind, object->build_id,
			       object->advice, object->debug_link);
	return remember(dictionary->ids, object, id);
}

static int64_t find_symbol(struct db *db, int64_t object, const struct symbol *symbol)
{
	return db_value(db,
			"SELECT symbol.id FROM symbol CROSS JOIN name ON name.id = name_id "
			"WHERE object_id = ? AND offset = ? AND name = ?",
			object, symbol->offset, symbol->name ?: "");
}

static int64_t add_symbol(struct dictionary *dictionary, int64_t object,
			  const struct symbol *symbol)
{
	struct db *db = dictionary->db;
	const char *name = symbol->name ?: "";
	int64_t hash = short_hash(name, strlen(name));
	int64_t name_id = db_value(
		db, "SELECT id FROM name WHERE hash = ? AND name = ? AND linkage_name IS ?", hash,
		name, symbol->linkage_name);

	if (!name_id) {
		dictionary->added_bytes +=
			db_row_bytes(strlen(name) + strlen(symbol->linkage_name ?: ""));
		name_id = db_insert(db, "INSERT INTO name VALUES (NULL, ?, ?, ?)", hash, name,
				    symbol->linkage_name);
	}
	return db_insert(db, "INSERT INTO symbol VALUES (NULL, ?, ?, ?, ?)", object, symbol->offset,
			 name_id, symbol->size);
}

static int64_t look_up_symbol(struct dictionary *dictionary, struct symbol *symbol)
{
	int64_t object = object_id(dictionary, symbol->object, false);
	int64_t id = object ? find_symbol(dictionary->db, object, symbol) : 0;

	if (!id && object && take_room(dictionary, SYMBOL_ROW_BYTES))
		id = add_symbol(dictionary, object, symbol);
	if (id)
		symbol->row = (struct stored_row){ id, dictionary->db->epoch };
	return id;
}

/* 0 if there is no room for it. */
static inline int64_t symbol_id(struct dictionary *dictionary, struct symbol *symbol)
{
	return symbol->row.epoch == dictionary->db->epoch ? symbol->row.id
							  : look_up_symbol(dictionary, symbol);
}

/* `object` may be 0, for the rest of every object. */
static int64_t rest_of(struct dictionary *dictionary, int64_t object)
{
	static const struct object anywhere = { .kind = OBJECT_UNKNOWN,
						.path = OTHER_NAME,
						.digest = "" };
	static const struct symbol rest = { .offset = FOLDED_SYMBOL_OFFSET };
	int64_t id = recall(dictionary->rests_of_objects, ID_KEY(-object));
	int64_t row;

	if (id)
		return id;
	row = object ?: object_id(dictionary, &anywhere, true);
	id = find_symbol(dictionary->db, row, &rest) ?: add_symbol(dictionary, row, &rest);
	return remember(dictionary->rests_of_objects, ID_KEY(-object), id);
}

/* A caller that has no row ends the stack. */
static uint32_t stack_number(struct dictionary *dictionary, struct cells *cells,
			     const struct stack *stack)
{
	uint32_t number = stack ? recall(dictionary->strings, stack) : CELL_NO_STACK;
	uint8_t *start, *at;

	if (number || !stack)
		return number;
	start = at =
		g_byte_array_set_size(dictionary->blob, 1 + stack->depth * LONGEST_CALLER)->data;
	*at++ = stack->truncated ? STACK_IS_CUT : 0;
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct frame *caller = &stack->callers[i];
		int64_t symbol = symbol_id(dictionary, caller->symbol);

		if (!symbol) {
			*start = STACK_IS_CUT;
			break;
		}
		at = wire_write_varint(at, symbol);
		at = wire_write_varint(at, wire_zigzag(caller->offset - caller->symbol->offset));
	}
	return remember(dictionary->strings, stack, cells_intern(cells, start, at - start));
}

/* 0 if there is no room for the names in it. */
static uint32_t evidence_number(struct dictionary *dictionary, struct cells *cells,
				const struct diagnosis *diagnosis)
{
	uint32_t number = recall(dictionary->strings, diagnosis);
	GByteArray *blob = g_byte_array_set_size(dictionary->blob, 0);
	struct evidence_row row;

	if (number || !diagnosis_has_evidence(diagnosis))
		return number;
	row.figures = *diagnosis;
	for (unsigned int i = 0; i < diagnosis->sharer_count; i++) {
		struct symbol *symbol = diagnosis->sharers[i].frame.symbol;

		row.symbols[i] = symbol_id(dictionary, symbol);
		row.figures.sharers[i].frame.offset -= symbol->offset;
		if (!row.symbols[i])
			return 0;
	}
	evidence_row_encode(&row, blob);
	return remember(dictionary->strings, diagnosis, cells_intern(cells, blob->data, blob->len));
}

struct cell dictionary_cell(struct dictionary *dictionary, struct cells *cells, int64_t event,
			    const struct sample *sample)
{
	G_STATIC_ASSERT(CAUSES <= 1 << CELL_CAUSE_BITS && LEVELS <= 1 << CELL_LEVEL_BITS);
	const struct diagnosis *diagnosis = sample->diagnosis;
	const char *thread = sample->thread.text;
	struct symbol *leaf = sample->leaf.symbol;
	struct cell cell = {
		.symbol = symbol_id(dictionary, leaf),
		.offset = CELL_FOLDED_OFFSET,
		.stack = CELL_FOLDED_STACK,
		.diagnosis = diagnosis ? cell_diagnosis(diagnosis->cause, diagnosis->level, 0) : 0,
		.event = event,
		.views = CELL_IN_BOTH_VIEWS,
		.thread = *thread ? cells_intern(cells, thread, strlen(thread))
				  : CELL_THREAD_OF_PROCESS,
		.samples = sample->samples,
		.value = sample->value
	};

	if (!cell.symbol) {
		cell.symbol = rest_of(dictionary,
				      object_id(dictionary, leaf->object, symbol_is_kernel(leaf)));
		return cell;
	}
	cell.offset = sample->leaf.offset == NO_OFFSET
			      ? CELL_NO_OFFSET
			      : sample->leaf.offset - leaf->offset + CELL_FIRST_OFFSET;
	cell.stack = stack_number(dictionary, cells, sample->stack);
	if (diagnosis)
		cell_set_evidence(&cell, evidence_number(dictionary, cells, diagnosis));
	return cell;
}

void dictionary_forget_strings(struct dictionary *dictionary)
{
	g_hash_table_remove_all(dictionary->strings);
}

int64_t dictionary_rest_of_object(struct dictionary *dictionary, int64_t symbol)
{
	int64_t id = recall(dictionary->rests_of_objects, ID_KEY(symbol)), object;

	if (id)
		return id;
	object = db_value(dictionary->db, "SELECT object_id FROM symbol WHERE id = ?", symbol);
	return remember(dictionary->rests_of_objects, ID_KEY(symbol), rest_of(dictionary, object));
}

int64_t dictionary_rest_of_process(struct dictionary *dictionary, int64_t symbol)
{
	int64_t rest = dictionary_rest_of_object(dictionary, symbol);
	int64_t id = recall(dictionary->rests_of_processes, ID_KEY(rest)), kernel;

	if (id)
		return id;
	kernel = db_value(dictionary->db,
			  "SELECT object_id FROM symbol JOIN object ON object.id = object_id "
			  "WHERE symbol.id = ? AND kind = ?",
			  rest, OBJECT_KERNEL);
	return remember(dictionary->rests_of_processes, ID_KEY(rest), rest_of(dictionary, kernel));
}

struct program {
	char comm[COMM_SIZE];
	uint32_t uid;
	int64_t cgroup;
};

static struct program read_program(struct db *db, int64_t process)
{
	sqlite3_stmt *row =
		db_query(db, "SELECT comm, uid, cgroup_id FROM process WHERE id = ?", process);
	struct program program = { "", 0, 0 };

	while (db_next(db, row)) {
		g_strlcpy(program.comm, db_text(row, 0) ?: "", sizeof(program.comm));
		program.uid = db_int(row, 1);
		program.cgroup = db_int(row, 2);
	}
	return program;
}

uint64_t dictionary_program_hash(struct dictionary *dictionary, int64_t process)
{
	struct program program = read_program(dictionary->db, process);

	return hash_mix(hash_mix(stored_hash(program.comm, strlen(program.comm)), program.uid),
			program.cgroup);
}

int64_t dictionary_rest_of_program(struct dictionary *dictionary, int64_t process)
{
	struct program program = read_program(dictionary->db, process);

	return folded_process(dictionary->db, program.comm, program.uid, program.cgroup);
}

int64_t dictionary_rest_of_user(struct dictionary *dictionary, int64_t process)
{
	return rest_of_user(dictionary->db, read_program(dictionary->db, process).uid);
}
