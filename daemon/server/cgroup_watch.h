/* Looks among the sampled processes for one that only cgroup v1 tells apart. Event-loop thread. */
#pragma once

#include "ipc/problems.h"
#include "model/batch.h"

/* Starts zeroed. Its times are counts of batches. */
struct cgroup_watch {
	uint32_t suspect; /* the pid of the last such process, or 0 */
	bool suspect_was_settled; /* old enough to be in all of its cgroups */
	unsigned int idle_for; /* until the next check */
	unsigned int forget_in; /* until the problem is cleared */
};

void cgroup_watch_tick(struct cgroup_watch *watch, const struct batch *batch, int proc,
		       struct problems *problems);

/* BPF reads only the v2 path of a process. This is what that misses. */
enum cgroup_v1_loss {
	CGROUP_V1_ABSENT, /* the host has no v1 hierarchy */
	CGROUP_V1_ADDS_NOTHING,
	CGROUP_V1_HIDES_UNIT,
	CGROUP_V1_HIDES_CONTAINER,
};

/* `text` is that of /proc/PID/cgroup. */
enum cgroup_v1_loss cgroup_v1_judge(const char *text);
