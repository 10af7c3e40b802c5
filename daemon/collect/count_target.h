/* Who asks for counts, and the process that they mean. Any thread. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct count_caller {
	pid_t pid; /* 0 if it is outside the daemon's PID namespace */
	uid_t uid;
	bool sees_all;
};

/* Both descriptors stay with one process, even if its pid is reused. */
struct count_target {
	pid_t named; /* as the caller numbers it */
	int pidfd;
	int folder; /* its directory in /proc */
};

/* Finds the process that `caller` numbers `pid`, or the caller itself if that is 0. */
int count_target_open(struct count_target *target, int proc, const struct count_caller *caller,
		      pid_t pid, struct error *error);
void count_target_close(struct count_target *target);

/* -EPERM unless the caller may count it. Ask again after opening counters: it may have changed. */
int count_target_check(const struct count_target *target, const struct count_caller *caller,
		       struct error *error);

/* Its threads' ids (pid_t), in order; none once it has gone. */
GArray *count_target_threads(const struct count_target *target);
bool count_target_has_children(const struct count_target *target);
