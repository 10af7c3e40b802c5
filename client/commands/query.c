#include "client/keys.h"
#include "client/report.h"
#include "client/timeline.h"
#include "client/tree.h"

static void print(const json_object *report)
{
	if (json_get(report, "tree"))
		tree_print(report);
	else if (keys_include(report, KEY_time))
		timeline_print(report);
	else
		report_print(report);
}

static int run(struct invocation *invocation, struct error *error)
{
	return report_run(invocation, "query", print, error);
}

const struct command query_command = {
	.name = "query",
	.summary = "report on a range of time, up to the last second",
	.params = PARAMS_query,
	.lists_keys = true,
	.details = "Examples:\n"
		   "  cachectl query --pid 4242 --by symbol\n"
		   "  cachectl query --comm postgres --since '2h ago' --by time\n"
		   "  cachectl query --symbol walk --callers\n"
		   "  cachectl query --symbol walk --by address --json\n",
	.run = run,
};
