/* Requests about made-up samples that are too many for their memory, answered as the server does.
 */
#pragma once

#include "server/reply.h"
#include "tests/unit/history_rig.h"

/* Every tenth sample is in the function "hot" of process 1, always with the same callers. */
struct crowd {
	unsigned int samples;
	unsigned int processes; /* in groups of `replicas`, which share a name and a cgroup */
	unsigned int replicas;
	unsigned int functions;
	unsigned int depth;
	unsigned int name_length; /* at least */
};

/* Two batches of a second each, which end at the rig's `now`. They are not stored. */
GPtrArray *crowd_batches(struct rig *rig, const struct crowd *crowd);

/* Asks as root. `limit` is the request's memory, or 0 for the usual. */
struct reply *rig_request(struct rig *rig, GPtrArray *batches, size_t limit, const char *method,
			  const char *params);
