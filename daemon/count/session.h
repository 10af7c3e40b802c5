/*
 * Sessions, each on a thread of its own. A count lasts until the server hangs up. A recording lasts
 * until its target exits, its time is up or it is stopped.
 */
#pragma once

#include "count/count_limits.h"
#include "ipc/counting.h"
#include "ipc/recording.h"

/* What all sessions share. Only the quota changes. */
struct count_context {
	struct sampling *sampling;
	int proc;
	const char *only_cgroup; /* what the daemon samples; each NULL for the whole host */
	const char *cpus;
	int stop; /* readable once sessions must end */
	struct count_quota quota;
};

/* Blocks until the count is over. The caller enters `share` in the quota, and removes it after. */
void count_session_run(struct count_context *context, const struct counting_request *request,
		       struct count_share *share, int channel);

/* Sends `reply`, or only its error if `result` is a negative errno. It never waits. */
int count_session_reply(int channel, struct counting_reply *reply, int result);

/* The same for a recording. */
void record_session_run(struct count_context *context, const struct recording_request *request,
			struct count_share *share, int channel);
void record_session_refuse(int channel, int failure, const struct error *error);
bool record_request_is_valid(const struct recording_request *request);
