#include "export/label_sets.h"

#include "common/containers.h"
#include "common/text.h"

/* With its places in a table and an array, and its texts. */
#define TALLY_BYTES (sizeof(struct tally) + 160)

struct tally {
	struct label_set labels; /* their texts are interned */
	int64_t value;
	struct tally *shown_as; /* NULL for itself */
};

struct label_sets {
	GStringChunk *texts;
	GHashTable *tallies;
	GPtrArray *by_entry;
	bool has_causes;
	int64_t folded;
};

DEFINE_POINTER_ORDER(largest_first, struct tally, value, FALLING)

static guint hash_labels(const void *element)
{
	const struct label_set *labels = element;

	return hash_mix(
		hash_mix(hash_mix(0, (uintptr_t)labels->workload), (uintptr_t)labels->container),
		(uintptr_t)labels->cause);
}

static gboolean are_same_labels(const void *left, const void *right)
{
	return !memcmp(left, right, sizeof(struct label_set));
}

static const char *intern(struct label_sets *sets, const char *text)
{
	g_autofree char *printable = text && *text ? text_printable(text) : NULL;
	g_autofree char *fitted = printable ? text_fit(printable, MAX_LABEL_BYTES + 1) : NULL;

	return fitted ? g_string_chunk_insert_const(sets->texts, fitted) : NULL;
}

/* A new one is also added to `list`, unless that is NULL. */
static struct tally *tally_in(GHashTable *table, const struct label_set *labels, GPtrArray *list)
{
	struct tally *tally = g_hash_table_lookup(table, labels);

	if (tally)
		return tally;
	tally = g_new0(struct tally, 1);
	tally->labels = *labels;
	g_hash_table_add(table, tally);
	if (list)
		g_ptr_array_add(list, tally);
	return tally;
}

static struct label_set *labels_of_process(struct label_sets *sets, const struct process *process)
{
	g_autofree char *workload = process_workload_label(process);
	const struct pod *pod = process->pod;
	struct label_set labels = { .workload = intern(sets, workload),
				    .namespace = intern(sets, pod ? pod->namespace : NULL),
				    .container = intern(sets, pod ? pod->container : NULL) };

	return g_memdup2(&labels, sizeof(labels));
}

static void tally_entries(struct label_sets *sets, const GPtrArray *entries, GPtrArray *list)
{
	g_autoptr(GHashTable) by_process = id_table_create(g_free);

	ARRAY_FOR_EACH(const struct sample, entry, i, entries) {
		struct label_set *labels = g_hash_table_lookup(by_process, entry->process);
		const char *cause = entry->diagnosis ? cause_name(entry->diagnosis->cause) : NULL;
		struct tally *tally;

		if (!labels) {
			labels = labels_of_process(sets, entry->process);
			g_hash_table_insert(by_process, entry->process, labels);
		}
		labels->cause = cause; /* each is one constant already */
		tally = tally_in(sets->tallies, labels, list);
		tally->value += entry->value;
		g_ptr_array_add(sets->by_entry, tally);
	}
}

/* The set that stands for all of a workload's small ones. */
static struct label_set workload_alone(struct label_sets *sets, const struct label_set *labels)
{
	return (struct label_set){ labels->workload, labels->namespace,
				   labels->namespace ? intern(sets, OTHER_NAME) : NULL,
				   sets->has_causes ? OTHER_NAME : NULL };
}

/*
 * The largest workloads have a set each, and one more stands for the rest. What room is left goes
 * to the largest sets of those that have several.
 */
static void fold(struct label_sets *sets, GPtrArray *list)
{
	g_autoptr(GHashTable) sums =
		g_hash_table_new_full(hash_labels, are_same_labels, g_free, NULL);
	g_autoptr(GPtrArray) workloads = g_ptr_array_new();
	struct label_set nameless = { .workload = intern(sets, OTHER_NAME) };
	struct tally *rest;
	unsigned int room;

	ARRAY_FOR_EACH(const struct tally, tally, i, list) {
		struct label_set alone = workload_alone(sets, &tally->labels);

		tally_in(sums, &alone, workloads)->value += tally->value;
	}
	g_ptr_array_sort(list, largest_first);
	g_ptr_array_sort(workloads, largest_first);
	nameless = workload_alone(sets, &nameless);
	rest = tally_in(sets->tallies, &nameless, NULL);
	for (guint i = MAX_LABELLED_WORKLOADS; i < workloads->len; i++)
		((struct tally *)workloads->pdata[i])->shown_as = rest;
	room = MAX_LABEL_SETS - 1 - MIN(workloads->len, MAX_LABELLED_WORKLOADS);
	ARRAY_FOR_EACH(struct tally, tally, i, list) {
		struct label_set alone = workload_alone(sets, &tally->labels);
		const struct tally *workload = g_hash_table_lookup(sums, &alone);

		if (workload->shown_as)
			tally->shown_as = rest;
		else if (tally->value == workload->value && tally->value > 0)
			continue; /* it is all of its workload, and takes that one's place */
		else if (room)
			room--;
		else
			tally->shown_as = tally_in(sets->tallies, &alone, NULL);
		if (tally->shown_as && tally->shown_as != tally)
			sets->folded += tally->value;
	}
}

struct label_sets *label_sets_create(struct query *query, const struct profile *profile)
{
	struct label_sets *sets = g_new(struct label_sets, 1);
	g_autoptr(GPtrArray) list = g_ptr_array_new();

	*sets = (struct label_sets){
		.texts = g_string_chunk_new(1 << 12),
		.tallies = g_hash_table_new_full(hash_labels, are_same_labels, g_free, NULL),
		.by_entry = g_ptr_array_sized_new(profile->entries->len),
		.has_causes = event_has_diagnoses(&profile->event),
	};
	tally_entries(sets, profile->entries, list);
	if (list->len > MAX_LABEL_SETS)
		fold(sets, list);
	allowance_take(&query->allowance, list->len * TALLY_BYTES, 1);
	return sets;
}

void label_sets_destroy(struct label_sets *sets)
{
	g_ptr_array_unref(sets->by_entry);
	g_hash_table_unref(sets->tallies);
	g_string_chunk_free(sets->texts);
	g_free(sets);
}

const struct label_set *label_sets_at(const struct label_sets *sets, guint index)
{
	const struct tally *tally = sets->by_entry->pdata[index];

	return &(tally->shown_as ?: tally)->labels;
}

int64_t label_sets_folded(const struct label_sets *sets)
{
	return sets->folded;
}
