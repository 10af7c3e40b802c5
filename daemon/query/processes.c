#include "query/processes.h"

#include <string.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/moment.h"

static void note_latest(GHashTable *latest, const struct query *query,
			const struct selection *selection)
{
	ARRAY_FOR_EACH(const struct batch, batch, j, query->batches) {
		STRUCTS_FOR_EACH(const struct sample, sample, i, batch->samples) {
			struct process *process = sample->process;
			const struct process *known =
				g_hash_table_lookup(latest, ID_KEY(process->id));

			if ((!known || known->named < process->named) &&
			    may_see_process(selection->caller, process))
				g_hash_table_insert(latest, ID_KEY(process->id), process);
		}
	}
}

void processes_init(struct processes *processes, const struct query *query,
		    const struct selection *selection)
{
	processes->selection = selection;
	processes->latest = id_table_create(NULL);
	processes->admitted = id_table_create((GDestroyNotify)process_unref);
	note_latest(processes->latest, query, selection);
}

void processes_clear(struct processes *processes)
{
	g_hash_table_unref(processes->latest);
	g_hash_table_unref(processes->admitted);
}

struct process *processes_admit(struct processes *processes, struct process *process)
{
	const struct process *latest;
	struct process renamed = *process;
	struct process *shown;

	if (g_hash_table_lookup_extended(processes->admitted, process, NULL, (void **)&shown))
		return shown;
	latest = g_hash_table_lookup(processes->latest, ID_KEY(process->id));
	if (latest && latest->named > process->named)
		memcpy(renamed.comm, latest->comm, sizeof(renamed.comm));
	if (!selection_has_process(processes->selection, &renamed))
		shown = NULL;
	else
		shown = g_str_equal(renamed.comm, process->comm) ? model_ref(process)
								 : process_create(&renamed);
	g_hash_table_insert(processes->admitted, process, shown);
	return shown;
}

/* Those in memory and in `stored` that have the selection's pid or id, whatever their names. */
static GPtrArray *find_candidates(struct query *query, const struct selection *selection,
				  const GArray *stored)
{
	struct selection by_number = *selection;
	g_autoptr(GHashTable) latest = id_table_create(NULL);
	GPtrArray *candidates = g_ptr_array_new();

	memset(by_number.patterns, 0, sizeof(by_number.patterns));
	note_latest(latest, query, selection);
	HASH_FOR_EACH(struct process, process, iter, latest)
		if (selection_has_process(&by_number, process))
			g_ptr_array_add(candidates, process);
	STRUCTS_FOR_EACH(const struct stored_process, row, i, stored)
		if (selection_has_process(&by_number, row->process))
			g_ptr_array_add(candidates, row->process);
	return candidates;
}

static void choose_life(struct query *query, struct selection *selection,
			const GPtrArray *candidates)
{
	const struct process *last = NULL;

	ARRAY_FOR_EACH(const struct process, process, i, candidates)
		if (!last || process->started > last->started)
			last = process;
	if (!last)
		return;
	selection->life = last->life;
	selection->since = 0; /* the clock may have been set since it started */
	ARRAY_FOR_EACH(const struct process, process, i, candidates)
		if (process->life != last->life)
			query_note(query,
				   "Pid %u has been reused. This is the process that started at "
				   "%s; give --since for earlier ones.",
				   selection->pid,
				   moment_format_zoned(last->started / NS_PER_S).text);
}

GArray *processes_narrow(struct query *query, struct selection *selection, int64_t *folded_at)
{
	g_autoptr(GPtrArray) candidates = NULL;
	g_autoptr(GArray) stored = NULL;
	GArray *ids;

	if (selection->only_recent || selection->recording ||
	    (!selection->pid && !selection->process_id))
		return NULL;
	stored = reader_processes(query_reader(query), selection->process_id, selection->pid,
				  selection->pid_namespace);
	candidates = find_candidates(query, selection, stored);
	if (!selection->has_range)
		choose_life(query, selection, candidates);
	ids = g_array_new(FALSE, FALSE, sizeof(int64_t));
	STRUCTS_FOR_EACH(const struct stored_process, row, i, stored) {
		if (!g_ptr_array_find(candidates, row->process, NULL) ||
		    (selection->life && row->process->life != selection->life))
			continue;
		g_array_append_val(ids, row->id);
		*folded_at = MAX(*folded_at, row->process->folded_at);
		if (row->process->folded_at > selection->since)
			query_note(query,
				   "Older history may hold this process only together with the "
				   "other small ones of its name: try --comm '%s'.",
				   row->process->comm);
	}
	return ids;
}
