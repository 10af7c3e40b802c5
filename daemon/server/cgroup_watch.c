#include "server/cgroup_watch.h"

#include "common/clock.h"
#include "common/procfs.h"
#include "server/cgroup_v1.h"

#define LOOKS_A_BATCH 3
#define REST 60
#define REMEMBERED_FOR 900
/* A runtime moves a new process into one hierarchy after another. */
#define SETTLED_AFTER (250 * NS_PER_MS)

#define GONE (-1)

static int judge(int proc, uint32_t pid)
{
	g_autofree char *text = procfs_read(proc, "%u/cgroup", pid);

	return text ? (int)cgroup_v1_judge(text) : GONE;
}

static void find_suspect(struct cgroup_watch *watch, const struct batch *batch, int proc)
{
	const struct process *last = NULL;

	for (int i = 0; i < LOOKS_A_BATCH && batch->samples->len && !watch->rest; i++) {
		int chosen = g_random_int_range(0, (int)batch->samples->len);
		const struct process *process =
			g_array_index(batch->samples, struct sample, chosen).process;
		int loss = process == last ? GONE : judge(proc, process->pid);

		last = process;
		if (loss == CGROUP_V1_ABSENT)
			watch->rest = REST;
		if (loss >= CGROUP_V1_HIDES_UNIT) {
			watch->suspect = process->pid;
			watch->suspect_was_settled = batch->end - process->started > SETTLED_AFTER;
			return;
		}
	}
}

/* A second look, so that a process that was being moved raises no alarm. */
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
	if (watch->rest) {
		watch->rest--;
	} else if (!watch->suspect) {
		find_suspect(watch, batch, proc);
	} else if (confirm(watch, proc)) {
		watch->rest = REST;
		watch->forget_in = REMEMBERED_FOR;
		problems_raise(
			problems, PROBLEM_CGROUP_V1, "", SPOILS_CGROUPS,
			"Some containers or services here are set apart only in cgroup v1, "
			"which the daemon does not read, so their samples go under another "
			"cgroup. Boot with systemd.unified_cgroup_hierarchy=1 for cgroup v2; "
			"until then, tell them apart with --by process.");
	}
}
