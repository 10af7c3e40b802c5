#include "server/cgroup_watch.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#include "common/clock.h"
#include "common/procfs.h"

#define CHECKS_PER_BATCH 3
#define BATCHES_BETWEEN_CHECKS 3
#define IDLE_BATCHES 60
#define PROBLEM_BATCHES 900
/* A runtime moves a new process into one hierarchy after another. */
#define SETTLED_AFTER (250 * NS_PER_MS)

#define GONE (-1)

/* The id or name of the outermost container in a path, to free; NULL if there is none. */
static char *container_in(const char *path)
{
	static const char *const lxc_folders[] = { "/lxc.payload.", "/lxc.payload/", "/lxc/" };

	for (size_t i = 0; i < G_N_ELEMENTS(lxc_folders); i++) {
		const char *folder = strstr(path, lxc_folders[i]);
		size_t length = strlen(lxc_folders[i]);

		if (folder)
			return g_strndup(folder, length + strcspn(folder + length, "/"));
	}
	for (const char *at = path; *at;) {
		size_t digits = strspn(at, "0123456789abcdef");

		if (digits == CONTAINER_ID_LENGTH)
			return g_strndup(at, digits);
		at += digits ?: 1;
	}
	return NULL;
}

static bool is_in_a_unit(const char *path)
{
	return strstr(path, ".service") || strstr(path, ".scope");
}

/* The kernel leaves this line out if cgroup v2 has never been mounted. */
static const char *v2_path(char **lines)
{
	for (; *lines; lines++)
		if (g_str_has_prefix(*lines, "0::"))
			return *lines + strlen("0::");
	return "/";
}

enum cgroup_v1_loss cgroup_v1_judge(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	enum cgroup_v1_loss worst = CGROUP_V1_ABSENT;
	const char *known = v2_path(lines);

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		g_autofree char *container = NULL;

		if (g_strv_length(fields) != 3 || g_str_equal(fields[0], "0"))
			continue;
		container = container_in(fields[2]);
		if (container && !strstr(known, container))
			return CGROUP_V1_HIDES_CONTAINER;
		if (g_str_equal(fields[1], "name=systemd") && is_in_a_unit(fields[2]) &&
		    g_str_equal(known, "/"))
			worst = CGROUP_V1_HIDES_UNIT;
		worst = MAX(worst, CGROUP_V1_ADDS_NOTHING);
	}
	return worst;
}

static int judge(int proc, uint32_t pid)
{
	g_autofree char *text = procfs_read(proc, "%u/cgroup", pid);

	return text ? (int)cgroup_v1_judge(text) : GONE;
}

static void find_suspect(struct cgroup_watch *watch, const struct batch *batch, int proc)
{
	const struct process *last = NULL;

	for (int i = 0; i < CHECKS_PER_BATCH && batch->samples->len && !watch->idle_for; i++) {
		int chosen = g_random_int_range(0, (int)batch->samples->len);
		const struct process *process =
			g_array_index(batch->samples, struct sample, chosen).process;
		int loss = process == last ? GONE : judge(proc, process->pid);

		last = process;
		if (loss == CGROUP_V1_ABSENT)
			watch->idle_for = IDLE_BATCHES;
		if (loss >= CGROUP_V1_HIDES_UNIT) {
			watch->suspect = process->pid;
			watch->suspect_was_settled = batch->end - process->started > SETTLED_AFTER;
			return;
		}
	}
	if (last && !watch->idle_for)
		watch->idle_for = BATCHES_BETWEEN_CHECKS;
}

/* Checks the suspect again, in case it was only being moved between cgroups. */
static bool confirm(struct cgroup_watch *watch, int proc)
{
	int loss = judge(proc, watch->suspect);
	bool holds = loss >= CGROUP_V1_HIDES_UNIT || (loss == GONE && watch->suspect_was_settled);

	watch->suspect_was_settled = false;
	if (loss < CGROUP_V1_HIDES_UNIT)
		watch->suspect = 0;
	return holds;
}

void cgroup_watch_tick(struct cgroup_watch *watch, const struct batch *batch, int proc,
		       struct problems *problems)
{
	if (watch->forget_in && !--watch->forget_in)
		problems_clear(problems, PROBLEM_CGROUP_V1, "",
			       "cgroup v1 has lately hidden no sampled container or service");
	if (watch->idle_for) {
		watch->idle_for--;
	} else if (!watch->suspect) {
		find_suspect(watch, batch, proc);
	} else if (confirm(watch, proc)) {
		watch->idle_for = IDLE_BATCHES;
		watch->forget_in = PROBLEM_BATCHES;
		problems_raise(
			problems, PROBLEM_CGROUP_V1, "", SPOILS_CGROUPS,
			"Some containers or services here are set apart only in cgroup v1, "
			"which the daemon does not read, so their samples go under another "
			"cgroup. Boot with systemd.unified_cgroup_hierarchy=1 for cgroup v2; "
			"until then, tell them apart with --by process.");
	}
}
