#include "client/report.h"
#include "common/clock.h"
#include "common/moment.h"

static void print(const json_object *result)
{
	int64_t until = json_get_int(result, "paused_until");

	if (until)
		terminal_say("Paused until %s; the counters are free.", moment_format(until).text);
	else
		terminal_say("Sampling.");
}

static int run(struct invocation *invocation, struct error *error)
{
	int64_t duration;

	if (units_parse_duration(invocation->arguments[0], &duration) < 0)
		return error_set(error, EINVAL, "'%.100s' is not a duration: try 90s, 10m or 2h",
				 invocation->arguments[0]);
	param_set(invocation->params, for, (double)duration / NS_PER_S);
	return report_run(invocation, "pause", print, error);
}

const struct command pause_command = {
	.name = "pause",
	.summary = "stop sampling for a while, and hand the hardware counters back",
	.arguments = "DURATION",
	.least_arguments = 1,
	.most_arguments = 1,
	.details = "For root and the group cachemon. A pause lasts a day at most, replaces any\n"
		   "earlier one, and leaves a gap in the history.\n"
		   "\n"
		   "Example:\n"
		   "  cachectl pause 10m; perf stat -d ./benchmark; cachectl resume\n",
	.run = run,
};

const struct command resume_command = {
	.name = "resume",
	.summary = "end a pause early",
	.details = "For root and the group cachemon.\n",
	.print = print,
};
