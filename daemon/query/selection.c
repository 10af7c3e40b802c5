#include "query/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/moment.h"
#include "model/code.h"
#include "query/named_moments.h"

#define DEFAULT_RANGE (3600 * NS_PER_S)
/* A caller knows when its namespace began only to the second, and by another clock. */
#define NAMESPACE_SLACK (2 * NS_PER_S)
#define SEEN_SLOTS 32768

static int parse_time(struct query *query, const char *what, const char *text, int64_t *time)
{
	if (moment_parse(text, query->now, time) == 0 || mark_find(query, text, time))
		return 0;
	return query_check(query)
		       ?: error_set(&query->error, EINVAL,
				    "%s: '%.100s' is not a time or a mark: %s", what, text,
				    moment_advice(text));
}

int selection_parse_range(struct query *query, struct selection *selection, const char *what,
			  const char *since, const char *until)
{
	int result = 0;

	selection->has_range = since || until;
	selection->until = INT64_MAX;
	if (until)
		result = parse_time(query, what ?: "until", until, &selection->until);
	selection->since = MIN(selection->until, query->now) - DEFAULT_RANGE;
	if (since && result == 0)
		result = parse_time(query, what ?: "since", since, &selection->since);
	if (result == 0 && selection->since >= selection->until)
		return error_set(&query->error, EINVAL,
				 "%s%sthe range is empty: %s (%s) must be before %s (%s)",
				 what ?: "", what ? ": " : "", what ? "its start" : "since",
				 moment_format_zoned(selection->since / NS_PER_S).text,
				 what ? "its end" : "until",
				 moment_format_zoned(selection->until / NS_PER_S).text);
	return result;
}

int selection_use_recording(struct query *query, struct selection *selection, const char *name)
{
	selection->recording = recording_find(query, name);
	if (!selection->recording)
		return query_check(query)
			       ?: error_set(&query->error, EINVAL,
					    "record: there is no recording '%.100s': `cachectl "
					    "record --list` shows yours",
					    name);
	if (!param_given(query->params, since))
		selection->since = 0;
	return 0;
}

uint32_t selection_pid_of(const struct selection *selection, const struct process *process)
{
	/* A namespace's inode number is used again once it has gone. */
	if (process->started < selection->pid_namespace_since - NAMESPACE_SLACK)
		return 0;
	return process_pid_in(process, selection->pid_namespace);
}

bool pattern_matches(const char *pattern, const char *name)
{
	/* C++ names are full of brackets and stars, so try the pattern as plain text first. */
	return name && (g_str_equal(pattern, name) ||
			(strpbrk(pattern, "*?") && fnmatch(pattern, name, FNM_NOESCAPE) == 0));
}

bool selection_filters_processes(const struct selection *selection)
{
	FOR_EACH_FILTER(filter, i, selection)
		if (filter->has_process)
			return true;
	return !may_see_others(selection->caller) || selection->pid || selection->process_id;
}

bool selection_splits_processes(const struct selection *selection)
{
	FOR_EACH_FILTER(filter, i, selection)
		if (!filter->has_process)
			return true;
	return false;
}

static bool is_the_program(const struct selection *selection, const struct process *process)
{
	g_autofree char *workload = process_workload(process);

	return g_str_equal(selection->patterns[FILTER_comm], process->comm) &&
	       g_str_equal(selection->patterns[FILTER_workload], workload);
}

static bool has_process(const struct selection *selection, const struct process *process)
{
	if (!may_see_process(selection->caller, process) ||
	    (selection->pid && selection_pid_of(selection, process) != selection->pid) ||
	    (selection->life && process->life != selection->life) ||
	    (selection->process_id && process->id != selection->process_id))
		return false;
	FOR_EACH_FILTER(filter, i, selection)
		if (filter->has_process && !filter->has_process(selection->patterns[i], process))
			return false;
	return !selection->is_one_program || is_the_program(selection, process);
}

bool selection_has_symbol(const struct selection *selection, const struct symbol *symbol)
{
	if (symbol_is_kernel(symbol) ? selection->only_user || !may_see_kernel(selection->caller)
				     : selection->only_kernel)
		return false;
	if (selection->only_jit && symbol->object->kind != OBJECT_JIT)
		return false;
	if (selection->build_id &&
	    g_ascii_strncasecmp(selection->build_id, symbol->object->build_id ?: "",
				strlen(selection->build_id)) != 0)
		return false;
	FOR_EACH_FILTER(filter, i, selection)
		if (filter->has_symbol && !filter->has_symbol(selection->patterns[i], symbol))
			return false;
	return true;
}

bool selection_has_thread(const struct selection *selection, const union thread_name *name)
{
	FOR_EACH_FILTER(filter, i, selection)
		if (filter->has_thread && !filter->has_thread(selection->patterns[i], name))
			return false;
	return true;
}

bool selection_filters_diagnoses(const struct selection *selection)
{
	FOR_EACH_FILTER(filter, i, selection)
		if (filter->has_diagnosis)
			return true;
	return false;
}

bool selection_has_diagnosis(const struct selection *selection, const struct diagnosis *diagnosis)
{
	FOR_EACH_FILTER(filter, i, selection)
		if (filter->has_diagnosis &&
		    !filter->has_diagnosis(selection->patterns[i], diagnosis))
			return false;
	return true;
}

char *selection_describe(const struct selection *selection)
{
	GString *words = g_string_new(NULL);

	if (selection->pid)
		g_string_append_printf(words, " --pid %u", selection->pid);
	FOR_EACH_FILTER(filter, i, selection) {
		g_autofree char *option =
			g_strdelimit(g_strdup(filter_names[filter->id]), "_", '-');

		g_string_append_printf(words, " --%s '%s'", option, selection->patterns[i]);
	}
	if (selection->only_kernel || selection->only_user)
		g_string_append(words, selection->only_kernel ? " --kernel" : " --user");
	return g_strchug(g_string_free(words, FALSE));
}

static void note_latest(GHashTable *latest, const struct query *query,
			const struct selection *selection)
{
	/* A large host has dozens of samples in memory for each process. */
	g_autofree const void **seen = g_new0(const void *, SEEN_SLOTS);

	ARRAY_FOR_EACH(const struct batch, batch, j, query->batches) {
		STRUCTS_FOR_EACH(const struct sample, sample, i, batch->samples) {
			struct process *process = sample->process;
			size_t slot = hash_mix(0, (uintptr_t)process) % SEEN_SLOTS;
			const struct process *known;

			if (seen[slot] == process)
				continue;
			seen[slot] = process;
			known = g_hash_table_lookup(latest, ID_KEY(process->id));
			if ((!known || known->named < process->named) &&
			    may_see_process(selection->caller, process))
				g_hash_table_insert(latest, ID_KEY(process->id), process);
		}
	}
}

static void note_late_pod(void *cgroup, void *pod, void *late_pods)
{
	g_hash_table_insert(late_pods, cgroup, pod);
}

void processes_init(struct processes *processes, const struct query *query,
		    const struct selection *selection)
{
	processes->selection = selection;
	processes->latest = id_table_create(NULL);
	processes->admitted = id_table_create((GDestroyNotify)process_unref);
	processes->late_pods = g_hash_table_new(g_str_hash, g_str_equal);
	note_latest(processes->latest, query, selection);
	ARRAY_FOR_EACH(const struct batch, batch, i, query->batches)
		if (batch->late_pods)
			g_hash_table_foreach(batch->late_pods, note_late_pod, processes->late_pods);
}

void processes_clear(struct processes *processes)
{
	g_hash_table_unref(processes->latest);
	g_hash_table_unref(processes->late_pods);
	g_hash_table_unref(processes->admitted);
}

struct process *processes_admit(struct processes *processes, struct process *process)
{
	const struct process *latest;
	struct process renamed = *process;
	struct process *shown;
	struct pod *pod;

	if (g_hash_table_lookup_extended(processes->admitted, process, NULL, (void **)&shown))
		return shown;
	latest = g_hash_table_lookup(processes->latest, ID_KEY(process->id));
	if (latest && latest->named > process->named)
		memcpy(renamed.comm, latest->comm, sizeof(renamed.comm));
	pod = g_hash_table_lookup(processes->late_pods, process->cgroup);
	if (pod_says_more(pod, process->pod))
		renamed.pod = pod;
	if (!has_process(processes->selection, &renamed))
		shown = NULL;
	else if (g_str_equal(renamed.comm, process->comm) && renamed.pod == process->pod)
		shown = model_ref(process);
	else
		shown = process_create(&renamed);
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
		if (has_process(&by_number, process))
			g_ptr_array_add(candidates, process);
	STRUCTS_FOR_EACH(const struct stored_process, row, i, stored)
		if (has_process(&by_number, row->process))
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
