#include "store/early_losses.h"

#include <glib.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/log.h"

#define QUIET_TIME (3600 * NS_PER_S)

static const struct {
	const char *part;
	const char *whole;
} words[EARLY_LOSS_KINDS] = {
	[LOST_RECORDINGS] = { "", "recording" },
	[LOST_STACKS] = { "stacks in ", "bucket" },
	[LOST_NARROW_BUCKETS] = { "", "narrow bucket" },
	[LOST_OFFSETS] = { "offsets in ", "bucket" },
	[LOST_MARKS] = { "", "mark" },
	[LOST_SMALL_ROWS] = { "the smaller processes and functions of ", "day" },
	[LOST_NAMES] = { "all but each user's total for ", "day" },
	[LOST_DAYS] = { "", "whole day" },
};

void early_losses_log(struct early_losses *losses)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (int kind = 0; kind < EARLY_LOSS_KINDS; kind++) {
		int64_t count = losses->counts[kind];

		if (!count)
			continue;
		g_string_append_printf(list, "%s%s%" PRId64 " %s%s", list->len ? ", " : "",
				       words[kind].part, count, words[kind].whole,
				       count == 1 ? "" : "s");
		losses->counts[kind] = 0;
		losses->quiet_until[kind] = clock_monotonic() + QUIET_TIME;
	}
	if (list->len)
		log_line("deleted early to stay under --max-disk: %s; raise it to keep more",
			 list->str);
}

void early_losses_log_if_due(struct early_losses *losses)
{
	for (int kind = 0; kind < EARLY_LOSS_KINDS; kind++)
		if (losses->counts[kind] && clock_monotonic() >= losses->quiet_until[kind])
			early_losses_log(losses);
}
