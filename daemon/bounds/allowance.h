/*
 * The memory that one request may use. Whatever grows with the data is charged here. A request
 * that passes the limit stops, and starts again with smaller profiles, which prune themselves to
 * fit. Only the request's own thread may call.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define REQUEST_MEMORY ((size_t)80 << 20)
/* Of the requests that share a turn, only the one that has it may use more than this. */
#define SMALL_REQUEST_MEMORY ((size_t)4 << 20)

struct allowance {
	size_t limit; /* 0 for REQUEST_MEMORY */
	atomic_bool *turn; /* set while some request has it; NULL if there are no others */
	bool has_turn; /* whoever started the request gives it back */
	bool needs_turn; /* it stopped because another has it */

	size_t profile_limit; /* for each profile, in this attempt */
	size_t used;
	size_t in_profiles; /* of `used` */
	size_t largest_profile;
	size_t its_outer_frames; /* the bytes of that which shortening stacks could free */
	double fit; /* 0 until it passes a limit; then the size of profile that should not, as a
		       part */
	unsigned int attempts;
};

/* Once for the process, so that what it holds stays near what is charged. */
void allowance_tune_allocator(void);

void allowance_start(struct allowance *allowance);
/* After an attempt: whether it passed a limit and another is worth making, which this prepares. */
bool allowance_retry(struct allowance *allowance);

static inline bool allowance_is_spent(const struct allowance *allowance)
{
	return allowance->fit > 0 || allowance->needs_turn;
}

/*
 * Charges for something that lasts until the end of the attempt. `progress` is the part of that
 * work which is done, from 0 to 1. Returns whether to go on.
 */
bool allowance_take(struct allowance *allowance, size_t bytes, double progress);
/* The same for a profile that has grown or shrunk. */
bool allowance_resize_profile(struct allowance *allowance, size_t from, size_t to);
/* Tells the size at which a profile ended, and how much of that is outer frames of stacks. */
void allowance_finish_profile(struct allowance *allowance, size_t bytes, size_t outer_frames);
/* Ends the attempt, because something with a limit of its own was full at this `progress`. */
void allowance_overflow(struct allowance *allowance, double progress);
