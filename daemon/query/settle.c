#include "query/settle.h"

#include "common/containers.h"
#include "model/batch.h"

static guint hash_names(const void *element)
{
	const struct sample *entry = element;

	return hash_mix(
		hash_mix(entry->process ? entry->process->id : 0, entry->leaf.symbol->offset),
		entry->leaf.offset ^ entry->time);
}

static bool is_same_frame(const struct frame *a, const struct frame *b)
{
	const struct object *left = a->symbol->object, *right = b->symbol->object;

	return a->offset == b->offset && a->symbol->offset == b->symbol->offset &&
	       g_strcmp0(a->symbol->name, b->symbol->name) == 0 &&
	       g_str_equal(left->path, right->path) && g_str_equal(left->digest, right->digest);
}

static bool is_same_stack(const struct stack *a, const struct stack *b)
{
	if (!a || !b)
		return a == b;
	if (a->depth != b->depth || a->truncated != b->truncated)
		return false;
	for (uint32_t i = 0; i < a->depth; i++)
		if (!is_same_frame(&a->callers[i], &b->callers[i]))
			return false;
	return true;
}

static bool is_same_process(const struct process *a, const struct process *b)
{
	return a == b || (a->id == b->id && a->uid == b->uid && g_str_equal(a->cgroup, b->cgroup));
}

static gboolean has_same_names(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return a->time == b->time && a->folded == b->folded &&
	       is_same_process(a->process, b->process) && is_same_frame(&a->leaf, &b->leaf) &&
	       is_same_stack(a->stack, b->stack);
}

void settle_corrections(GPtrArray *entries)
{
	g_autoptr(GHashTable) owing = g_hash_table_new(hash_names, has_same_names);

	ARRAY_FOR_EACH(struct sample, entry, i, entries)
		if (entry->samples < 0)
			g_hash_table_add(owing, entry);
	if (!g_hash_table_size(owing))
		return;
	ARRAY_FOR_EACH(struct sample, entry, i, entries) {
		struct sample *sum = g_hash_table_lookup(owing, entry);

		if (!sum || sum == entry)
			continue;
		sum->samples += entry->samples;
		sum->value += entry->value;
		entry->samples = entry->value = 0;
	}
}
