#include "client/report.h"
#include "common/moment.h"

static void print(const json_object *result)
{
	terminal_say("Sealed the history up to %s.",
		     moment_format(json_get_int(result, "time")).text);
}

const struct command seal_command = {
	.name = "seal",
	.summary = "close the last hours now, so that they can be shipped",
	.details = "For root and the group cachemon. All that is sampled so far becomes part of\n"
		   "export --closed, and no late name or wait will change it. Sampling goes on in\n"
		   "a new bucket. cachemon-ship does this when the host shuts down.\n",
	.print = print,
};
