#include "query/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "common/clock.h"
#include "common/moment.h"
#include "model/code.h"
#include "query/named_moments.h"

#define DEFAULT_RANGE (3600 * NS_PER_S)
/* A caller knows when its namespace began only to the second, and by another clock. */
#define NAMESPACE_SLACK (2 * NS_PER_S)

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

bool selection_has_process(const struct selection *selection, const struct process *process)
{
	if (!may_see_process(selection->caller, process) ||
	    (selection->pid && selection_pid_of(selection, process) != selection->pid) ||
	    (selection->life && process->life != selection->life) ||
	    (selection->process_id && process->id != selection->process_id))
		return false;
	FOR_EACH_FILTER(filter, i, selection)
		if (filter->has_process && !filter->has_process(selection->patterns[i], process))
			return false;
	return true;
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
