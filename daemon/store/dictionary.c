#include "store/dictionary.h"

#include "common/containers.h"
#include "store/evidence_row.h"

#define FOLDED_SYMBOL_OFFSET (-1)
#define OTHER "[other]"

struct dictionary *dictionary_create(struct db *db)
{
	struct dictionary empty = {
		db, id_table_create(NULL), id_table_create(NULL), g_byte_array_new(), 0, INT64_MAX
	};

	return g_memdup2(&empty, sizeof(empty));
}

void dictionary_destroy(struct dictionary *dictionary)
{
	g_hash_table_unref(dictionary->ids);
	g_hash_table_unref(dictionary->folded_symbols);
	g_byte_array_unref(dictionary->blob);
	g_free(dictionary);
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

static int64_t find_process(struct db *db, const struct process *process, int64_t cgroup)
{
	g_autoptr(GByteArray) inner = g_byte_array_new();
	int64_t id = db_value(
		db, "SELECT id FROM process WHERE identity = ? AND uid = ? AND cgroup_id = ?",
		process->id, process->uid, cgroup);

	if (id)
		return id;
	for (int i = 0; i < INNER_PID_LEVELS && process->inner[i].pid; i++) {
		wire_put_varint(inner, process->inner[i].namespace);
		wire_put_varint(inner, process->inner[i].pid);
	}
	return db_insert(db, "INSERT INTO process VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
			 process->id, process->uid, cgroup, process->life, process->pid,
			 process->comm, process->started, process->named,
			 inner->len ? inner : NULL);
}

static int64_t cgroup_id(struct db *db, const char *path)
{
	return db_value(db, "SELECT id FROM cgroup WHERE path = ?", path)
		       ?: db_insert(db, "INSERT INTO cgroup VALUES (NULL, ?)", path);
}

static int64_t process_id(struct dictionary *dictionary, const struct process *process)
{
	struct db *db = dictionary->db;
	int64_t id = recall(dictionary->ids, process);

	if (id)
		return id;
	id = find_process(db, process, cgroup_id(db, process->cgroup));
	db_value(db, "UPDATE process SET comm = ?1, named = ?2 WHERE identity = ?3 AND named < ?2",
		 process->comm, process->named, process->id);
	/* A new row may have an older name than the process's other rows. */
	db_value(db,
		 "UPDATE process SET (comm, named) = (SELECT comm, max(named) FROM process WHERE "
		 "identity = ?1) "
		 "WHERE id = ?2 AND named < (SELECT max(named) FROM process WHERE identity = ?1)",
		 process->id, id);
	return remember(dictionary->ids, process, id);
}

static int64_t object_id(struct dictionary *dictionary, const struct object *object)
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
	else
		id = db_insert(db, "INSERT INTO object VALUES (NULL, ?, ?, ?, ?, ?)", object->path,
			       object->digest, object->kind, object->build_id, object->advice);
	return remember(dictionary->ids, object, id);
}

static int64_t find_symbol(struct dictionary *dictionary, int64_t object,
			   const struct symbol *symbol)
{
	struct db *db = dictionary->db;
	const char *name = symbol->name ?: "";
	int64_t hash = short_hash(name, strlen(name));
	int64_t id = db_value(db,
			      "SELECT id FROM symbol WHERE object_id = ? AND offset = ? AND "
			      "name_hash = ? AND name = ?",
			      object, symbol->offset, hash, name);

	if (id)
		return id;
	dictionary->added_bytes += db_row_bytes(strlen(name) + strlen(symbol->linkage_name ?: ""));
	return db_insert(db, "INSERT INTO symbol VALUES (NULL, ?, ?, ?, ?, ?, ?)", object,
			 symbol->offset, hash, name, symbol->linkage_name, symbol->size);
}

static int64_t symbol_id(struct dictionary *dictionary, const struct symbol *symbol)
{
	int64_t id = recall(dictionary->ids, symbol);

	if (id)
		return id;
	id = find_symbol(dictionary, object_id(dictionary, symbol->object), symbol);
	return remember(dictionary->ids, symbol, id);
}

static int64_t stack_id(struct dictionary *dictionary, const struct stack *stack)
{
	GByteArray *blob = dictionary->blob;
	int64_t id, hash;

	if (!stack)
		return CELL_NO_STACK;
	id = recall(dictionary->ids, stack);
	if (id)
		return id;
	g_byte_array_set_size(blob, 0);
	wire_put_varint(blob, stack->truncated);
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct frame *caller = &stack->callers[i];

		wire_put_varint(blob, symbol_id(dictionary, caller->symbol));
		wire_put_signed(blob, caller->offset - caller->symbol->offset);
	}
	hash = short_hash(blob->data, blob->len);
	id = db_value(dictionary->db, "SELECT id FROM stack WHERE hash = ? AND callers = ?", hash,
		      blob);
	if (!id && dictionary->added_bytes < dictionary->max_added_bytes) {
		dictionary->added_bytes += db_row_bytes(blob->len);
		id = db_insert(dictionary->db, "INSERT INTO stack VALUES (NULL, ?, ?)", hash, blob);
	}
	return remember(dictionary->ids, stack, id ?: CELL_FOLDED_STACK);
}

/* 0 if there is no room for it. */
static int64_t evidence_id(struct dictionary *dictionary, const struct diagnosis *diagnosis)
{
	struct evidence_row row = { .figures = *diagnosis };
	GByteArray *blob = g_byte_array_set_size(dictionary->blob, 0);
	int64_t id, hash;

	for (unsigned int i = 0; i < diagnosis->sharer_count; i++) {
		const struct symbol *symbol = diagnosis->sharers[i].frame.symbol;

		row.symbols[i] = symbol_id(dictionary, symbol);
		row.figures.sharers[i].frame.offset -= symbol->offset;
	}
	evidence_row_encode(&row, blob);
	hash = short_hash(blob->data, blob->len);
	id = db_value(dictionary->db, "SELECT id FROM evidence WHERE hash = ? AND figures = ?",
		      hash, blob);
	if (id || dictionary->added_bytes >= dictionary->max_added_bytes)
		return id;
	dictionary->added_bytes += db_row_bytes(blob->len);
	return db_insert(dictionary->db, "INSERT INTO evidence VALUES (NULL, ?, ?)", hash, blob);
}

static int64_t diagnosis_number(struct dictionary *dictionary, const struct diagnosis *diagnosis)
{
	G_STATIC_ASSERT(CAUSES <= 1 << CELL_CAUSE_BITS && LEVELS <= 1 << CELL_LEVEL_BITS);
	int64_t number, evidence;

	if (!diagnosis)
		return 0;
	number = recall(dictionary->ids, diagnosis);
	if (number)
		return number;
	evidence = diagnosis_has_evidence(diagnosis) ? evidence_id(dictionary, diagnosis) : 0;
	return remember(dictionary->ids, diagnosis,
			cell_diagnosis(diagnosis->cause, diagnosis->level, evidence));
}

struct cell dictionary_cell(struct dictionary *dictionary, const struct event *event,
			    const struct sample *sample)
{
	struct cell cell = { .offset = sample->leaf.offset,
			     .samples = sample->samples,
			     .value = sample->value };

	cell.event = dictionary_event(dictionary, event);
	cell.process = process_id(dictionary, sample->process);
	cell.symbol = symbol_id(dictionary, sample->leaf.symbol);
	cell.stack = stack_id(dictionary, sample->stack);
	cell.diagnosis = diagnosis_number(dictionary, sample->diagnosis);
	return cell;
}

int64_t dictionary_folded_symbol(struct dictionary *dictionary, int64_t symbol)
{
	int64_t id = recall(dictionary->folded_symbols, ID_KEY(symbol));
	int64_t object;

	if (id)
		return id;
	object = db_value(dictionary->db, "SELECT object_id FROM symbol WHERE id = ?", symbol);
	id = find_symbol(dictionary, object, &(struct symbol){ .offset = FOLDED_SYMBOL_OFFSET });
	return remember(dictionary->folded_symbols, ID_KEY(symbol), id);
}

int64_t dictionary_folded_process(struct dictionary *dictionary, int64_t process, int64_t time)
{
	struct db *db = dictionary->db;
	sqlite3_stmt *row =
		db_query(db, "SELECT comm, uid, cgroup_id FROM process WHERE id = ?", process);
	struct process folded = { 0 };
	int64_t cgroup = 0;

	while (db_next(db, row)) {
		g_strlcpy(folded.comm, db_text(row, 0) ?: "", sizeof(folded.comm));
		folded.uid = db_int(row, 1);
		cgroup = db_int(row, 2);
	}
	folded.id = stored_hash(folded.comm, strlen(folded.comm)) >> 1;
	db_value(db, "UPDATE process SET folded_at = ?1 WHERE id = ?2 AND pid AND folded_at < ?1",
		 time, process);
	return find_process(db, &folded, cgroup);
}

void dictionary_fold_to_user(struct dictionary *dictionary, struct cell *cell)
{
	static const struct object anywhere = { .kind = OBJECT_UNKNOWN,
						.path = OTHER,
						.digest = "" };
	struct db *db = dictionary->db;
	struct process anyone = {
		.id = stored_hash(OTHER, strlen(OTHER)) >> 1,
		.uid = db_value(db, "SELECT uid FROM process WHERE id = ?", cell->process),
		.comm = OTHER,
	};
	int64_t kernel =
		db_value(db,
			 "SELECT object_id FROM symbol JOIN object ON object.id = object_id "
			 "WHERE symbol.id = ? AND kind = ?",
			 cell->symbol, OBJECT_KERNEL);

	cell->process = find_process(db, &anyone, cgroup_id(db, ""));
	cell->symbol = find_symbol(dictionary, kernel ?: object_id(dictionary, &anywhere),
				   &(struct symbol){ .offset = FOLDED_SYMBOL_OFFSET });
	cell->offset = CELL_FOLDED_OFFSET;
	cell->stack = CELL_FOLDED_STACK;
	cell_drop_evidence(cell);
}
