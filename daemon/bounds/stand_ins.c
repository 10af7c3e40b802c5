#include "bounds/stand_ins.h"

#include <string.h>

#include "common/containers.h"

#define SLOT_BYTES 32
#define PROCESS_BYTES (sizeof(struct process) + 192)
#define SYMBOL_BYTES (sizeof(struct symbol) + 80)

struct stand_ins {
	GHashTable *processes;
	GHashTable *by_process; /* the same, by the address of an original */
	GHashTable *by_object;
};

static guint hash_process(const void *element)
{
	const struct process *process = element;

	return hash_mix(hash_mix(process->uid, g_str_hash(process->comm)),
			g_str_hash(process->cgroup));
}

static gboolean is_alike(const void *left, const void *right)
{
	const struct process *a = left, *b = right;

	return a->uid == b->uid && g_str_equal(a->comm, b->comm) &&
	       g_str_equal(a->cgroup, b->cgroup);
}

struct stand_ins *stand_ins_create(void)
{
	struct stand_ins stand_ins = {
		g_hash_table_new_full(hash_process, is_alike, (GDestroyNotify)process_unref, NULL),
		id_table_create(NULL),
		id_table_create((GDestroyNotify)symbol_unref),
	};

	return g_memdup2(&stand_ins, sizeof(stand_ins));
}

void stand_ins_destroy(struct stand_ins *stand_ins)
{
	g_hash_table_unref(stand_ins->processes);
	g_hash_table_unref(stand_ins->by_process);
	g_hash_table_unref(stand_ins->by_object);
	g_free(stand_ins);
}

size_t stand_ins_bytes(const struct stand_ins *stand_ins)
{
	return g_hash_table_size(stand_ins->processes) * PROCESS_BYTES +
	       (size_t)g_hash_table_size(stand_ins->by_process) * SLOT_BYTES +
	       g_hash_table_size(stand_ins->by_object) * SYMBOL_BYTES;
}

struct process *stand_in_for_process(struct stand_ins *stand_ins, const struct process *process)
{
	struct process *stand_in = g_hash_table_lookup(stand_ins->by_process, process);
	struct process model = { .comm = OTHER_NAME, .cgroup = "" };

	if (stand_in)
		return stand_in;
	if (process) {
		model = (struct process){ .uid = process->uid,
					  .cgroup = process->cgroup,
					  .pod = process->pod };
		memcpy(model.comm, process->comm, sizeof(model.comm));
	}
	stand_in = g_hash_table_lookup(stand_ins->processes, &model);
	if (!stand_in) {
		model.id = hash_process(&model);
		stand_in = process_create(&model);
		g_hash_table_add(stand_ins->processes, stand_in);
	}
	g_hash_table_insert(stand_ins->by_process, (void *)process, stand_in);
	return stand_in;
}

struct symbol *stand_in_for_functions(struct stand_ins *stand_ins, struct object *object)
{
	struct symbol *stand_in = g_hash_table_lookup(stand_ins->by_object, object);
	AUTO(object) *anywhere = NULL;

	if (stand_in)
		return stand_in;
	if (!object)
		anywhere = object_create(
			&(struct object){ .kind = OBJECT_UNKNOWN, .path = OTHER_NAME });
	stand_in = symbol_create(&(struct symbol){ .object = object ?: anywhere, .folded = true });
	g_hash_table_insert(stand_ins->by_object, object, stand_in);
	return stand_in;
}
