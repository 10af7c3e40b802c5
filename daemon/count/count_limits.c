#include "count/count_limits.h"

#include <errno.h>

#include "common/procfs.h"

#define INTEL_ANY_THREAD (1ULL << 21)

struct count_rights count_rights_of(const struct caller *caller, int proc)
{
	long paranoid = procfs_read_number(proc, "sys/kernel/perf_event_paranoid", 2);

	return (struct count_rights){
		.kernel = caller->trusted || paranoid < 2,
		.whole_core = caller->trusted,
	};
}

static bool needs_the_kernel(const struct pmu_event *event, const struct pmu_variant *variant)
{
	/* These two PMUs cannot exclude it. */
	return variant->attr.exclude_user || variant->ibs_filter ||
	       g_str_has_prefix(event->event.native, "msr/");
}

/*
 * The kernel checks the collector's rights, so the caller's are applied here. Software events are
 * not limited: /proc gives the same totals to anyone, and context switches happen only in the
 * kernel.
 */
int count_rights_apply(struct count_rights rights, struct pmu_event *event, struct error *error)
{
	bool intel = g_str_has_prefix(event->event.cpu, "GenuineIntel");
	bool limited = false;

	for (unsigned int i = 0; event->kind == PMU_COUNTER && i < event->variant_count; i++) {
		struct pmu_variant *variant = &event->variants[i];

		if ((!rights.kernel && needs_the_kernel(event, variant)) ||
		    (!rights.whole_core && intel && variant->attr.config & INTEL_ANY_THREAD))
			return error_set(
				error, EPERM,
				"%s: only root and the group cachemon may use an event that "
				"takes in the kernel or a core's other thread",
				event->event.name);
		if (!rights.kernel) {
			limited = true;
			variant->attr.exclude_kernel = 1;
			variant->attr.exclude_hv = 1;
		}
	}
	return limited;
}

static size_t left_of(size_t limit, size_t used)
{
	return limit - MIN(limit, used);
}

/*
 * What is left for `share` of a supply of sessions or of counters. An ordinary user may have a
 * quarter, and nothing of the last quarter, which is kept for trusted callers.
 */
static size_t room(const struct count_quota *quota, const struct count_share *share, bool counters)
{
	size_t supply = counters ? quota->counters : COUNT_MAX_SESSIONS, all = 0, own = 0;

	for (const GSList *link = quota->shares; link; link = link->next) {
		const struct count_share *other = link->data;
		size_t held = other == share ? 0 : counters ? other->counters : 1;

		all += held;
		own += other->caller.uid == share->caller.uid ? held : 0;
	}
	if (share->caller.trusted)
		return left_of(supply, all);
	return MIN(left_of(supply / 4, own), left_of(supply - supply / 4, all));
}

int count_quota_enter(struct count_quota *quota, struct count_share *share, struct error *error)
{
	bool fits;

	pthread_mutex_lock(&quota->lock);
	fits = room(quota, share, false);
	if (fits)
		quota->shares = g_slist_prepend(quota->shares, share);
	pthread_mutex_unlock(&quota->lock);
	if (!fits)
		return error_set(error, EBUSY,
				 "too many counts are under way (at most %d, and %d for a user); "
				 "try again when one has ended",
				 COUNT_MAX_SESSIONS, COUNT_MAX_SESSIONS / 4);
	return 0;
}

int count_quota_resize(struct count_quota *quota, struct count_share *share, size_t counters,
		       struct error *error)
{
	size_t left;

	pthread_mutex_lock(&quota->lock);
	left = room(quota, share, true);
	if (counters <= left)
		share->counters = counters;
	pthread_mutex_unlock(&quota->lock);
	if (counters > left)
		return error_set(error, EBUSY,
				 "that needs %zu counters, one for each event and thread, and %zu "
				 "are left for you; name fewer events, or raise cachemond's limit "
				 "on open files",
				 counters, left);
	return 0;
}

void count_quota_leave(struct count_quota *quota, struct count_share *share)
{
	pthread_mutex_lock(&quota->lock);
	quota->shares = g_slist_remove(quota->shares, share);
	pthread_mutex_unlock(&quota->lock);
}
