#include "bounds/allowance.h"

#include <glib.h>
#include <malloc.h>

#define ONE_PROFILES_SHARE 0.8
#define OWN_MAPPING_FROM (1 << 20)
#define MAX_ATTEMPTS 8
/* An attempt reads everything again, so the next aims a little low. */
#define MARGIN 0.8
#define LEAST_FIT 0.01
/* Of an entry whose stack is as short as it can be. */
#define NEAREST_FRAMES_SHARE 0.25
/* A comparison loads up to four profiles, and it is not known how many are to come. */
#define FIT_OF_SEVERAL_PROFILES 0.35

void allowance_tune_allocator(void)
{
	/* Left to itself, glibc soon keeps arrays of 32 MB in the heap, and copies them to grow. */
	mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_FROM);
	mallopt(M_TRIM_THRESHOLD, 8 * OWN_MAPPING_FROM);
}

void allowance_start(struct allowance *allowance)
{
	*allowance = (struct allowance){ .limit = allowance->limit ?: REQUEST_MEMORY,
					 .turn = allowance->turn,
					 .has_turn = allowance->has_turn };
	allowance->profile_limit = allowance->limit * ONE_PROFILES_SHARE;
}

/* What is made of a profile grows with its frames, so shortening stacks alone may be enough. */
static size_t next_profile_limit(const struct allowance *allowance)
{
	double fit = allowance->fit * MARGIN;
	double whole = MIN(allowance->largest_profile, allowance->profile_limit);
	double outer = MIN(allowance->its_outer_frames, whole), rest = whole - outer;
	double outer_kept = fit * outer - (1 - fit) * rest * NEAREST_FRAMES_SHARE;

	return outer_kept > 0 ? rest + outer_kept : fit * whole;
}

bool allowance_retry(struct allowance *allowance)
{
	if (allowance->needs_turn || !(allowance->fit > 0) || ++allowance->attempts == MAX_ATTEMPTS)
		return false;
	allowance->profile_limit = next_profile_limit(allowance);
	allowance->used = allowance->in_profiles = 0;
	allowance->largest_profile = allowance->its_outer_frames = 0;
	allowance->fit = 0;
	malloc_trim(0); /* the next attempt may not reuse the same pages */
	return true;
}

void allowance_overflow(struct allowance *allowance, double progress)
{
	if (!allowance_is_spent(allowance))
		allowance->fit = CLAMP(progress, LEAST_FIT, 1);
}

static bool may_go_on(struct allowance *allowance)
{
	if (allowance->used > SMALL_REQUEST_MEMORY && allowance->turn && !allowance->has_turn &&
	    !allowance_is_spent(allowance)) {
		allowance->has_turn = !atomic_exchange(allowance->turn, true);
		allowance->needs_turn = !allowance->has_turn;
	}
	return !allowance_is_spent(allowance);
}

bool allowance_take(struct allowance *allowance, size_t bytes, double progress)
{
	allowance->used += bytes;
	if (allowance->used > allowance->limit) {
		double made = allowance->used - allowance->in_profiles;
		double in_the_end = allowance->in_profiles + made / MAX(progress, LEAST_FIT);

		allowance_overflow(allowance, allowance->limit / in_the_end);
	}
	return may_go_on(allowance);
}

bool allowance_resize_profile(struct allowance *allowance, size_t from, size_t to)
{
	allowance->used += to - from;
	allowance->in_profiles += to - from;
	if (to > from && allowance->used > allowance->limit)
		allowance_overflow(allowance, FIT_OF_SEVERAL_PROFILES);
	return may_go_on(allowance);
}

void allowance_finish_profile(struct allowance *allowance, size_t bytes, size_t outer_frames)
{
	if (bytes <= allowance->largest_profile)
		return;
	allowance->largest_profile = bytes;
	allowance->its_outer_frames = outer_frames;
}
