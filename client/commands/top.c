#include "client/report.h"
#include "client/top/frame.h"
#include "client/top/live.h"
#include "common/log.h"

/* Once a frame has been printed, a daemon that goes away is waited for. */
static int print_frames(const struct invocation *invocation, struct error *error)
{
	int64_t frames = json_get_int(invocation->local, "frames");
	int failure = report_run(invocation, "top", frame_print, error);

	if (failure)
		return failure;
	for (int64_t frame = 1; frame != frames && !fflush(stdout); frame++) {
		if (failure)
			log_line("%s", error->text);
		sleep(1);
		failure = report_run(invocation, "top", frame_print, error);
	}
	return failure;
}

static bool wants_full_screen(const struct invocation *invocation)
{
	return !invocation->json && !json_get_bool(invocation->local, "batch") &&
	       isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static int run(struct invocation *invocation, struct error *error)
{
	int result = wants_full_screen(invocation) ? live_run(invocation, error) : -ENOTTY;

	return result == -ENOTTY ? print_frames(invocation, error) : result;
}

static const struct command_option options[] = {
	{ "batch", OPTION_FLAG, .letter = 'b', .help = "print plain frames, as when piped" },
	{ "frames", OPTION_POSITIVE, "N", .letter = 'n', .help = "stop after N frames" },
	{ 0 },
};

const struct command top_command = {
	.name = "top",
	.summary = "watch who is missing the cache now, refreshed each second",
	.params = PARAMS_top,
	.has_no_range = true,
	.options = options,
	.details = "Enter opens a process's symbols, e switches event, ? lists the keys, q quits.\n"
		   "With --json, each frame is one line.\n",
	.run = run,
};
