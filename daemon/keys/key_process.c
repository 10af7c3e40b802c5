/* The keys that say who was sampled. */
#include <string.h>

#include "common/clock.h"
#include "common/wire.h"
#include "keys/key.h"

static void identify_process(void *state G_GNUC_UNUSED, const struct sample *sample,
			     GByteArray *identity)
{
	wire_put_varint(identity, sample->process->id);
}

static void identify_comm(void *state G_GNUC_UNUSED, const struct sample *sample,
			  GByteArray *identity)
{
	wire_put_string(identity, sample->process->comm);
}

static void describe_process(void *state, const struct sample *sample, json_object *row)
{
	const struct profile *profile = state;
	const struct process *process = sample->process;
	g_autofree char *id = g_strdup_printf("%016" G_GINT64_MODIFIER "x", process->id);
	uint32_t pid = selection_pid_of(&profile->selection, process);

	json_set_int_if(pid, row, "pid", pid);
	json_set_text(row, "comm", process->comm);
	json_set_int(row, "started", process->started / NS_PER_S);
	json_set_int(row, "uid", process->uid);
	json_set_text(row, "process_id", id);
}

const struct key process_key = {
	.id = KEY_process,
	.subject = KEY_OF_PROCESS,
	.details = DETAIL_PROCESS | DETAIL_PID,
	.identify = identify_process,
	.identify_loosely = identify_comm,
	.describe = describe_process,
};

static void describe_comm(void *state G_GNUC_UNUSED, const struct sample *sample, json_object *row)
{
	json_set_text(row, "comm", sample->process->comm);
}

const struct key comm_key = {
	.id = KEY_comm,
	.subject = KEY_OF_PROCESS,
	.details = DETAIL_PROCESS,
	.identify = identify_comm,
	.describe = describe_comm,
};

/* The kernel keeps only the start of a long name. */
static bool matches_task_name(const char *pattern, const char *name)
{
	return pattern_matches(pattern, name) ||
	       (strlen(name) == COMM_SIZE - 1 && g_str_has_prefix(pattern, name));
}

static bool matches_comm(const char *pattern, const struct process *process)
{
	return matches_task_name(pattern, process->comm);
}

const struct filter comm_filter = {
	.id = FILTER_comm,
	.has_process = matches_comm,
};

static void identify_thread(void *state G_GNUC_UNUSED, const struct sample *sample,
			    GByteArray *identity)
{
	wire_put_string(identity, sample->thread.text);
}

static void describe_thread(void *state G_GNUC_UNUSED, const struct sample *sample,
			    json_object *row)
{
	json_set_text(row, "thread", sample->thread.text);
}

const struct key thread_key = {
	.id = KEY_thread,
	.details = DETAIL_THREAD,
	.identify = identify_thread,
	.describe = describe_thread,
};

static bool matches_thread(const char *pattern, const union thread_name *name)
{
	return *name->text && matches_task_name(pattern, name->text);
}

const struct filter thread_filter = {
	.id = FILTER_thread,
	.has_thread = matches_thread,
	.details = DETAIL_THREAD,
};

static void identify_cgroup(void *state G_GNUC_UNUSED, const struct sample *sample,
			    GByteArray *identity)
{
	wire_put_string(identity, sample->process->cgroup);
}

static void describe_cgroup(void *state G_GNUC_UNUSED, const struct sample *sample,
			    json_object *row)
{
	g_autofree char *name = cgroup_name(sample->process->cgroup);

	json_set_text(row, "cgroup", sample->process->cgroup);
	json_set_text(row, "cgroup_name", name);
}

const struct key cgroup_key = {
	.id = KEY_cgroup,
	.subject = KEY_OF_PROCESS,
	.details = DETAIL_PROCESS,
	.spoiled_by = SPOILS_CGROUPS,
	.identify = identify_cgroup,
	.describe = describe_cgroup,
};

/* With one slash before each part and one at the end, so that only whole parts can match. */
static GString *cgroup_between_slashes(const char *path)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	GString *plain = g_string_new("/");

	for (char **part = parts; *part; part++)
		if (**part && !g_str_equal(*part, "."))
			g_string_append_c(g_string_append(plain, *part), '/');
	return plain;
}

static const char *below_cgroup_mount(const char *path)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/unified/", "/sys/fs/cgroup/" };

	for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++)
		if (g_str_has_prefix(path, mounts[i]))
			return path + strlen(mounts[i]) - 1;
	return path;
}

/* A node that is a container, as in kind, holds its pods too. */
static bool matches_name(const char *pattern, const char *cgroup)
{
	g_autofree char *name = cgroup_name(cgroup);
	g_autofree char *above = cgroup_above_pod(cgroup);

	return pattern_matches(pattern, name) || (above && matches_name(pattern, above));
}

/* A path, or the last parts of one, also matches the cgroups below it. */
static bool matches_cgroup(const char *pattern, const struct process *process)
{
	const char *cgroup = process->cgroup;
	g_autoptr(GString) typed = cgroup_between_slashes(pattern);
	g_autoptr(GString) path = cgroup_between_slashes(cgroup);
	const char *wanted = below_cgroup_mount(typed->str);

	if (matches_name(pattern, cgroup) || pattern_matches(pattern, cgroup))
		return true;
	if (pattern[0] != '/')
		return typed->len > 1 && strstr(path->str, wanted);
	return g_str_has_prefix(path->str, wanted) || pattern_matches(wanted, path->str);
}

const struct filter cgroup_filter = {
	.id = FILTER_cgroup,
	.spoiled_by = SPOILS_CGROUPS,
	.has_process = matches_cgroup,
};
