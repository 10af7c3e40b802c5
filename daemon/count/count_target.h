/* The process that a caller wants counted, and whether they may watch it. Any thread. */
#pragma once

#include "common/error.h"
#include "ipc/caller.h"

/* Both descriptors stay with one process, even if its pid is reused. */
struct count_target {
	pid_t named; /* as the caller numbers it */
	int pidfd;
	int folder; /* its directory in /proc */
	bool may_miss_threads; /* new ones kept starting while events were being opened */
};

/* Closes whatever it opened before, and opens disabled events on these threads (pid_t). */
typedef int (*threads_opener)(void *context, const GArray *threads);

/*
 * Finds the process that `caller` numbers `pid`, or the caller itself if that is 0, and calls
 * `open_on` until that has had every thread. -EPERM unless the caller may watch the process. Close
 * the target even after a failure.
 */
int count_target_open(struct count_target *target, int proc, const struct caller *caller, pid_t pid,
		      threads_opener open_on, void *context, struct error *error);
void count_target_close(struct count_target *target);

bool count_target_has_children(const struct count_target *target);
