#include "query/selection.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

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
	if (!json_get(query->params, "since"))
		selection->since = 0;
	return 0;
}

static int parse_processes(struct query *query, struct selection *selection)
{
	const json_object *params = query->params;
	const char *id = json_get_text(params, "process_id");
	int64_t pid = json_get_int(params, "pid");
	struct stat own;

	if (json_get(params, "pid") && (pid < 1 || pid > INT32_MAX))
		return error_set(&query->error, EINVAL,
				 "pid: %" G_GINT64_FORMAT " is not a process's number", pid);
	if (id && !g_ascii_string_to_unsigned(id, 16, 1, INT64_MAX, &selection->process_id, NULL))
		return error_set(&query->error, EINVAL,
				 "process_id: '%.100s' is not one that a report gave", id);
	selection->pid = pid;
	selection->pid_namespace = json_get_int(params, "pid_namespace");
	if (fstatat(query->context->proc, "self/ns/pid", &own, 0) == 0 &&
	    own.st_ino == selection->pid_namespace)
		selection->pid_namespace = 0;
	if (selection->pid_namespace)
		selection->pid_namespace_since = CLAMP(json_get_int(params, "pid_namespace_since"),
						       0, query->now / NS_PER_S) *
						 NS_PER_S;
	return 0;
}

int selection_parse(struct query *query, struct selection *selection)
{
	const json_object *params = query->params;
	const char *recording = json_get_text(params, "record");
	int64_t limit = json_get(params, "limit") ? json_get_int(params, "limit") : DEFAULT_LIMIT;

	*selection = (struct selection){ .caller = &query->caller,
					 .event = json_get_text(params, "event"),
					 .limit = limit ? (size_t)limit : SIZE_MAX,
					 .comm = json_get_text(params, "comm"),
					 .cgroup = json_get_text(params, "cgroup"),
					 .object = json_get_text(params, "object"),
					 .symbol = json_get_text(params, "symbol"),
					 .only_kernel = json_get_bool(params, "kernel"),
					 .only_user = json_get_bool(params, "user") };
	if (limit < 0)
		return error_set(&query->error, EINVAL,
				 "limit: give a number of rows, or 0 for all");
	if (selection->only_kernel && selection->only_user)
		return error_set(
			&query->error, EINVAL,
			"kernel and user exclude each other: give one, or neither for both");
	return parse_processes(query, selection) ?: selection_parse_range(query, selection, NULL, json_get_text(params, "since"), json_get_text(params, "until")) ?: recording ? selection_use_recording(query, selection, recording) : 0;
}

uint32_t selection_pid_of(const struct selection *selection, const struct process *process)
{
	/* A namespace's inode number is used again once it has gone. */
	if (process->started < selection->pid_namespace_since - NAMESPACE_SLACK)
		return 0;
	return process_pid_in(process, selection->pid_namespace);
}

static bool matches(const char *pattern, const char *name)
{
	return name &&
	       (g_str_equal(pattern, name) ||
		/* C++ names are full of brackets and stars, so the name itself comes first. */
		(strpbrk(pattern, "*?") && fnmatch(pattern, name, FNM_NOESCAPE) == 0));
}

static bool matches_symbol(const char *pattern, const struct symbol *symbol)
{
	g_autofree char *source_name = symbol_source_name(symbol);

	return matches(pattern, symbol->name) || matches(pattern, symbol->linkage_name) ||
	       matches(pattern, source_name);
}

static bool matches_comm(const char *pattern, const char *comm)
{
	/* The kernel keeps only the start of a long name. */
	return matches(pattern, comm) ||
	       (strlen(comm) == COMM_SIZE - 1 && g_str_has_prefix(pattern, comm));
}

static const char *below_cgroup_mount(const char *path)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/unified/", "/sys/fs/cgroup/" };

	for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++)
		if (g_str_has_prefix(path, mounts[i]))
			return path + strlen(mounts[i]) - 1;
	return path;
}

/* A path, or the last parts of one, takes in the cgroups below it. */
static bool matches_cgroup(const char *pattern, const char *cgroup)
{
	g_autofree char *name = cgroup_name(cgroup);
	g_autofree char *wanted = g_build_path("/", "/", below_cgroup_mount(pattern), "/", NULL);
	g_autofree char *path = g_build_path("/", cgroup, "/", NULL);

	if (matches(pattern, name) || matches(pattern, cgroup))
		return true;
	return pattern[0] == '/' ? g_str_has_prefix(path, wanted) : strstr(path, wanted) != NULL;
}

bool selection_filters_processes(const struct selection *selection)
{
	return !may_see_others(selection->caller) || selection->pid || selection->process_id ||
	       selection->comm || selection->cgroup;
}

bool selection_has_process(const struct selection *selection, const struct process *process)
{
	return may_see_process(selection->caller, process) &&
	       (!selection->pid || selection_pid_of(selection, process) == selection->pid) &&
	       (!selection->life || process->life == selection->life) &&
	       (!selection->process_id || process->id == selection->process_id) &&
	       (!selection->comm || matches_comm(selection->comm, process->comm)) &&
	       (!selection->cgroup || matches_cgroup(selection->cgroup, process->cgroup));
}

static bool matches_object(const char *pattern, const char *path)
{
	const char *slash = strrchr(path, '/');

	return matches(pattern, path) || (slash && matches(pattern, slash + 1));
}

bool selection_has_symbol(const struct selection *selection, const struct symbol *symbol)
{
	if (symbol_is_kernel(symbol) ? selection->only_user || !may_see_kernel(selection->caller)
				     : selection->only_kernel)
		return false;
	if (selection->build_id &&
	    g_ascii_strncasecmp(selection->build_id, symbol->object->build_id ?: "",
				strlen(selection->build_id)) != 0)
		return false;
	return (!selection->object || matches_object(selection->object, symbol->object->path)) &&
	       (!selection->symbol || matches_symbol(selection->symbol, symbol));
}

char *selection_describe(const struct selection *selection)
{
	const char *const texts[][2] = { { "comm", selection->comm },
					 { "cgroup", selection->cgroup },
					 { "object", selection->object },
					 { "symbol", selection->symbol } };
	GString *words = g_string_new(NULL);

	if (selection->pid)
		g_string_append_printf(words, " --pid %u", selection->pid);
	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		if (texts[i][1])
			g_string_append_printf(words, " --%s '%s'", texts[i][0], texts[i][1]);
	if (selection->only_kernel || selection->only_user)
		g_string_append(words, selection->only_kernel ? " --kernel" : " --user");
	return g_strchug(g_string_free(words, FALSE));
}
