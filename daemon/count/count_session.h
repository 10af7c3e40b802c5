/* One request for counts, from its arrival until the server hangs up. */
#pragma once

#include "count/count_quota.h"
#include "ipc/counting.h"

/* What all sessions share. Only the quota changes. */
struct count_context {
	struct sampling *sampling;
	int proc;
	const char *only_cgroup; /* what the daemon samples; each NULL for the whole host */
	const char *cpus;
	int stop; /* readable once sessions must end */
	struct count_quota quota;
};

/* Blocks until the session is over. `claim` has entered the quota, and is still to leave it. */
void count_session_run(struct count_context *context, const struct counting_request *request,
		       struct count_claim *claim, int channel);

/* Sends `reply`, or only its error if `result` is a negative errno. It never waits. */
int count_session_reply(int channel, struct counting_reply *reply, int result);
