/* Looks among the sampled processes for one that only cgroup v1 tells apart. Event-loop thread. */
#pragma once

#include "ipc/problems.h"
#include "model/batch.h"

/* Starts zeroed. Its times are counts of batches. */
struct cgroup_watch {
	uint32_t suspect; /* the pid of the last such process, or 0 */
	bool suspect_was_settled;
	unsigned int rest;
	unsigned int forget_in;
};

void cgroup_watch_tick(struct cgroup_watch *watch, const struct batch *batch, int proc,
		       struct problems *problems);
