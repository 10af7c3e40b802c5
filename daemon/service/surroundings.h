/* What the daemon can tell about where it has been put. */
#pragma once

#include "ipc/problems.h"
#include "sampler/sampling.h"

/* Raises a problem for each thing that it will have to do without. */
void surroundings_check(int proc, const struct sampling *sampling, const struct config *config,
			struct problems *problems);
/* For each second. */
void surroundings_follow_cgroup(struct sampling *sampling, const struct config *config,
				struct problems *problems);
