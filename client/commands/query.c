#include "client/keys.h"
#include "client/report.h"
#include "client/timeline.h"
#include "client/tree.h"

static void print(const json_object *report)
{
	if (json_get(report, "tree"))
		tree_print(report);
	else if (keys_include(report, "time"))
		timeline_print(report);
	else
		report_print(report);
}

static int run(struct invocation *invocation, struct error *error)
{
	return report_run(invocation, "query", print, error);
}

static const struct command_option options[] = {
	{ "by", OPTION_LIST, "KEY[,KEY]", .help = "group rows by these (default: process,symbol)" },
	{ "callers", OPTION_FLAG,
	  .help = "show a tree from each sampled function out to its callers" },
	{ "calltree", OPTION_FLAG, .help = "show a tree from the outermost functions down" },
	{ 0 },
};

const struct command query_command = {
	.name = "query",
	.summary = "report on a range of time, up to the last second",
	.filters = FILTERS_ALL,
	.options = options,
	.details = "Keys: process, comm, cgroup, object, symbol, address, line, stack, type, "
		   "field, time.\n"
		   "\n"
		   "Examples:\n"
		   "  cachectl query --pid 4242 --by symbol\n"
		   "  cachectl query --comm postgres --since '2h ago' --by time\n"
		   "  cachectl query --symbol walk --callers\n"
		   "  cachectl query --symbol walk --by address --json\n",
	.run = run,
};
