#include "client/report.h"
#include "common/moment.h"

static void print_mark(const json_object *mark)
{
	terminal_say("Marked %s as '%s'.", moment_format(json_get_int(mark, "time")).text,
		     report_text(mark, "name"));
}

static void print_marks(const json_object *report)
{
	json_object *marks = json_get(report, "marks");
	AUTO(table) *table = table_create();

	table_add_text_column(table, "TIME", CUT_NEVER);
	table_add_text_column(table, "NAME", CUT_END);
	JSON_FOR_EACH(mark, i, marks) {
		table_add(table, moment_format(json_get_int(mark, "time")).text);
		table_add(table, report_text(mark, "name"));
	}
	if (json_length(marks))
		table_print(table);
	else
		terminal_say("You have no marks; cachectl mark NAME makes one.");
}

static int run(struct invocation *invocation, struct error *error)
{
	if (!invocation->argument_count)
		return report_run(invocation, "marks", print_marks, error);
	param_set(invocation->params, name, invocation->arguments[0]);
	return report_run(invocation, "mark", print_mark, error);
}

const struct command mark_command = {
	.name = "mark",
	.summary = "name this moment, for use wherever a time is",
	.arguments = "[NAME]",
	.most_arguments = 1,
	.details =
		"With no NAME, lists your marks. A name that is used again moves.\n"
		"\n"
		"Example:\n"
		"  cachectl mark before; ./old; cachectl mark between; ./new; cachectl mark after\n"
		"  cachectl diff --base before..between --target between..after --per-run\n",
	.run = run,
};
