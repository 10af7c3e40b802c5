/*
 * Sessions, each on a thread of its own. A count lasts until the server hangs up. A recording lasts
 * until its target exits, its time is up or it is stopped.
 */
#pragma once

#include "count/count_plan.h"
#include "count/counting.h"
#include "ipc/recording.h"

/* counting.c makes it, enters it in the quota, and releases all that it holds when it ends. */
struct count_session {
	struct count_context *counting;
	bool is_recording;
	int channel; /* to the server */
	struct count_share share;
	struct count_target target;
	GArray *counters; /* a counter set */

	/* For a count */
	struct counting_request request;
	struct pmu_host *host;
	int cgroup; /* with `all`, the daemon's only-cgroup; else -1 */
	struct count_plan plan;
	int64_t started;
	bool liveness_tested[COUNTING_MAX_EVENTS];
	struct counting_reply reply;

	/* For a recording */
	struct recording_request recording;
	struct pmu_event events[RECORDED_EVENTS];
	unsigned int event_count;
	struct recording_news news;
};

/* Each blocks until the session is over. */
void count_session_run(struct count_session *session);
void record_session_run(struct count_session *session);

/* Sends `reply`, or only its error if `result` is a negative errno. It never waits. */
int count_session_reply(struct count_session *session, int result);
/* The same for a recording's `news`. */
void record_session_reply(struct count_session *session, int result);
