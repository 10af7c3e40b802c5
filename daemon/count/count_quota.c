#include "count/count_quota.h"

#include <errno.h>

#include "common/containers.h"

void count_quota_init(struct count_quota *quota, size_t counters)
{
	pthread_mutex_init(&quota->lock, NULL);
	quota->claims = g_ptr_array_new();
	quota->counters = counters;
}

void count_quota_clear(struct count_quota *quota)
{
	g_ptr_array_unref(quota->claims);
	pthread_mutex_destroy(&quota->lock);
}

static size_t left_of(size_t limit, size_t used)
{
	return limit - MIN(limit, used);
}

/*
 * What is left for `claim` of a supply of sessions or of counters. An ordinary user may have a
 * quarter, and nothing of the last quarter, which is kept for those who see everything.
 */
static size_t room(const struct count_quota *quota, const struct count_claim *claim, bool counters)
{
	size_t supply = counters ? quota->counters : COUNT_MAX_SESSIONS, all = 0, own = 0;

	ARRAY_FOR_EACH(const struct count_claim, other, i, quota->claims) {
		size_t held = other == claim ? 0 : counters ? other->counters : 1;

		all += held;
		own += other->caller.uid == claim->caller.uid ? held : 0;
	}
	if (claim->caller.sees_all)
		return left_of(supply, all);
	return MIN(left_of(supply / 4, own), left_of(supply - supply / 4, all));
}

int count_quota_enter(struct count_quota *quota, struct count_claim *claim, struct error *error)
{
	bool fits;

	pthread_mutex_lock(&quota->lock);
	fits = room(quota, claim, false);
	if (fits)
		g_ptr_array_add(quota->claims, claim);
	pthread_mutex_unlock(&quota->lock);
	if (!fits)
		return error_set(error, EBUSY,
				 "too many counts are under way (at most %d, and %d for a user); "
				 "try again when one has ended",
				 COUNT_MAX_SESSIONS, COUNT_MAX_SESSIONS / 4);
	return 0;
}

int count_quota_resize(struct count_quota *quota, struct count_claim *claim, size_t counters,
		       struct error *error)
{
	size_t left;

	pthread_mutex_lock(&quota->lock);
	left = room(quota, claim, true);
	if (counters <= left)
		claim->counters = counters;
	pthread_mutex_unlock(&quota->lock);
	if (counters > left)
		return error_set(error, EBUSY,
				 "that needs %zu counters, one for each event and thread, and %zu "
				 "are left for you; name fewer events, or raise cachemond's limit "
				 "on open files",
				 counters, left);
	return 0;
}

void count_quota_leave(struct count_quota *quota, struct count_claim *claim)
{
	pthread_mutex_lock(&quota->lock);
	g_ptr_array_remove_fast(quota->claims, claim);
	pthread_mutex_unlock(&quota->lock);
}
