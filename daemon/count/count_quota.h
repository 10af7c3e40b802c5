/* Keeps those who count from using up the collector's threads and descriptors. Any thread. */
#pragma once

#include <pthread.h>

#include "count/count_target.h"

#define COUNT_MAX_SESSIONS 64

/* What one session holds. */
struct count_claim {
	struct count_caller caller;
	size_t counters;
};

struct count_quota {
	pthread_mutex_t lock;
	GPtrArray *claims;
	size_t counters; /* for all sessions together */
};

void count_quota_init(struct count_quota *quota, size_t counters);
void count_quota_clear(struct count_quota *quota);

/* -EBUSY if there are too many sessions. Else the claim is in use until it leaves. */
int count_quota_enter(struct count_quota *quota, struct count_claim *claim, struct error *error);
/* Changes how many counters a claim holds; -EBUSY if there are not that many. */
int count_quota_resize(struct count_quota *quota, struct count_claim *claim, size_t counters,
		       struct error *error);
void count_quota_leave(struct count_quota *quota, struct count_claim *claim);
