#include "query/entry_table.h"

#include <string.h>

#include "common/containers.h"
#include "query/diagnosis_set.h"

struct entry_table {
	struct profile *profile;
	struct diagnosis_set *diagnoses;
	GHashTable *stacks; /* one of each content */
	GHashTable *entries;
};

static guint hash_names(const void *element)
{
	const struct sample *entry = element;

	return hash_mix(
		hash_mix(entry->process ? entry->process->id : 0, entry->leaf.symbol->offset),
		entry->leaf.offset ^ entry->time ^ (uintptr_t)entry->diagnosis);
}

static bool is_same_stack(const struct stack *a, const struct stack *b)
{
	if (!a || !b)
		return a == b;
	if (a->depth != b->depth || a->truncated != b->truncated)
		return false;
	for (uint32_t i = 0; i < a->depth; i++)
		if (!frame_is_same(&a->callers[i], &b->callers[i]))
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

	return a->time == b->time && a->folded == b->folded && a->diagnosis == b->diagnosis &&
	       is_same_process(a->process, b->process) && frame_is_same(&a->leaf, &b->leaf) &&
	       is_same_stack(a->stack, b->stack);
}

/*
 * A correction of a stored sample is a negative entry of its own, since the database's symbols are
 * not those in memory. This adds the entries with the same names into it, and leaves them at zero.
 */
static void cancel_corrections(GPtrArray *entries)
{
	g_autoptr(GHashTable) negatives = g_hash_table_new(hash_names, has_same_names);

	ARRAY_FOR_EACH(struct sample, entry, i, entries)
		if (entry->samples < 0)
			g_hash_table_add(negatives, entry);
	if (!g_hash_table_size(negatives))
		return;
	ARRAY_FOR_EACH(struct sample, entry, i, entries) {
		struct sample *sum = g_hash_table_lookup(negatives, entry);

		if (!sum || sum == entry)
			continue;
		sum->samples += entry->samples;
		sum->value += entry->value;
		entry->samples = entry->value = 0;
	}
}

static guint hash_entry(const void *element)
{
	const struct sample *entry = element;
	uint64_t hash = hash_mix((uintptr_t)entry->process, (uintptr_t)entry->leaf.symbol);

	hash = hash_mix(hash, (uintptr_t)entry->diagnosis);
	return hash_mix(hash_mix(hash, entry->leaf.offset ^ entry->time), (uintptr_t)entry->stack);
}

static gboolean is_same_entry(const void *left, const void *right)
{
	const struct sample *a = left, *b = right;

	return a->process == b->process && a->leaf.symbol == b->leaf.symbol &&
	       a->leaf.offset == b->leaf.offset && a->stack == b->stack && a->time == b->time &&
	       a->folded == b->folded && a->tid == b->tid && a->diagnosis == b->diagnosis;
}

static void entry_destroy(void *entry)
{
	sample_clear(entry);
	g_free(entry);
}

static guint hash_stack(const void *element)
{
	const struct stack *stack = element;
	uint64_t hash = stack->truncated;

	for (uint32_t i = 0; i < stack->depth; i++)
		hash = hash_mix(hash,
				(uintptr_t)stack->callers[i].symbol + stack->callers[i].offset);
	return hash;
}

static gboolean has_same_callers(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;

	return a->depth == b->depth && a->truncated == b->truncated &&
	       memcmp(a->callers, b->callers, a->depth * sizeof(*a->callers)) == 0;
}

struct entry_table *entry_table_create(struct query *query, struct profile *profile)
{
	struct entry_table table = {
		.profile = profile,
		.diagnoses = diagnosis_set_create(profile->details, may_see_kernel(&query->caller)),
		.stacks = g_hash_table_new(hash_stack, has_same_callers),
		.entries = g_hash_table_new(hash_entry, is_same_entry),
	};

	profile->entries = g_ptr_array_new_with_free_func(entry_destroy);
	return g_memdup2(&table, sizeof(table));
}

void entry_table_destroy(struct entry_table *table)
{
	g_hash_table_unref(table->entries);
	g_hash_table_unref(table->stacks);
	diagnosis_set_destroy(table->diagnoses);
	g_ptr_array_unref(table->profile->entries);
	g_free(table);
}

void entry_table_add(struct entry_table *table, const struct sample *sample,
		     struct process *process, int64_t time)
{
	struct profile *profile = table->profile;
	unsigned int details = profile->details;
	struct sample key = { .process = details & DETAIL_PROCESS ? process : NULL,
			      .leaf = { sample->leaf.symbol,
					details & DETAIL_OFFSET ? sample->leaf.offset : NO_OFFSET },
			      .diagnosis = diagnosis_set_add(table->diagnoses, sample->diagnosis),
			      .time = details & DETAIL_TIME ? time - time % profile->selection.step
							    : 0,
			      .folded = sample->folded & (details | DETAIL_SYMBOL) };
	struct sample *entry;

	if (details & DETAIL_STACK && sample->stack) {
		key.stack = g_hash_table_lookup(table->stacks, sample->stack);
		if (!key.stack)
			g_hash_table_add(table->stacks, key.stack = sample->stack);
	}
	if (details & DETAIL_MOMENT) {
		key.time = time;
		key.tid = sample->tid;
		key.cpu = sample->cpu;
	}
	entry = g_hash_table_lookup(table->entries, &key);
	if (!entry) {
		entry = g_memdup2(&key, sizeof(key));
		sample_hold(entry);
		g_hash_table_add(table->entries, entry);
		g_ptr_array_add(profile->entries, entry);
	}
	entry->samples += sample->samples;
	entry->value += sample->value;
}

void entry_table_finish(struct entry_table *table)
{
	g_hash_table_remove_all(table->entries);
	g_hash_table_remove_all(table->stacks);
	cancel_corrections(table->profile->entries);
}
