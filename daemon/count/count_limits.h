/* What a caller may have in a count or a recording: which events, and how many. Any thread. */
#pragma once

#include <pthread.h>

#include "count/count_target.h"
#include "pmu/pmu.h"

struct count_rights {
	bool kernel; /* may watch what the hardware does in kernel mode */
	bool whole_core; /* may watch the core's other thread */
};

struct count_rights count_rights_of(const struct caller *caller, int proc);

/* Limits `event` to user mode if it must, and then returns 1. -EPERM if it cannot be limited. */
int count_rights_apply(struct count_rights rights, struct pmu_event *event, struct error *error);

/* The quota keeps callers from using up the collector's threads and descriptors. */

#define COUNT_MAX_SESSIONS 64

/* One session's share of the quota. */
struct count_share {
	struct caller caller;
	size_t counters;
};

struct count_quota {
	pthread_mutex_t lock;
	size_t counters; /* for all sessions together */
	GSList *shares;
};

/* -EBUSY if there are too many sessions. Else the share is in use until it leaves. */
int count_quota_enter(struct count_quota *quota, struct count_share *share, struct error *error);
/* Changes how many counters a share holds; -EBUSY if there are not that many. */
int count_quota_resize(struct count_quota *quota, struct count_share *share, size_t counters,
		       struct error *error);
void count_quota_leave(struct count_quota *quota, struct count_share *share);
