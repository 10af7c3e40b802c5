#include "client/counting.h"
#include "client/report.h"
#include "common/clock.h"
#include "common/units.h"

#define USUAL_DURATION (3 * NS_PER_S)
#define BAR_WIDTH 20

static void print_nodes(const json_object *report)
{
	json_object *nodes = json_get(report, "nodes");
	AUTO(table) *table = table_create();

	table_add_text_column(table, "", CUT_NEVER);
	table_add_number_columns(table, "", NULL);
	table_add_text_column(table, "", CUT_NEVER);
	table_add_text_column(table, "", CUT_END);
	JSON_FOR_EACH(node, i, nodes) {
		g_autofree char *bar = terminal_bar(json_get_double(node, "share"), BAR_WIDTH);

		table_addf(table, "%s%s", json_get(node, "parent") ? "  " : "",
			   report_text(node, "name"));
		table_add(table, units_percent(json_get_double(node, "share")).text);
		table_add(table, bar);
		table_add(table, report_text(node, "description"));
	}
	table_print(table);
}

static void print(const json_object *report)
{
	const char *bottleneck = json_get_text(report, "bottleneck");

	terminal_say("How the pipeline's %s were spent on %s, over %s", report_text(report, "unit"),
		     json_get_text(report, "model") ?: report_text(report, "cpu"),
		     units_duration(json_get_double(report, "elapsed") * NS_PER_S).text);
	putchar('\n');
	print_nodes(report);
	putchar('\n');
	report_print_notes(report);
	if (!json_get(report, "command"))
		return;
	if (bottleneck)
		terminal_say("The bottleneck is %s. To find it in the code:", bottleneck);
	else
		terminal_say("No kind of stall stands out. To see where the time goes:");
	terminal_say("  %s", report_text(report, "command"));
}

/* Only the client knows the command, and a recording of it takes in its children too. */
static void suggest_recording(json_object *report, char **arguments)
{
	g_autoptr(GString) command = g_string_new(NULL);

	if (!json_get(report, "event"))
		return;
	g_string_printf(command, "cachectl record --event %s --", report_text(report, "event"));
	for (; *arguments; arguments++) {
		g_autofree char *quoted = g_shell_quote(*arguments);
		bool plain = g_regex_match_simple("^[\\w./:=,+-]+\\z", *arguments, G_REGEX_RAW, 0);

		g_string_append_printf(command, " %s", plain ? *arguments : quoted);
	}
	json_set_text(report, "command", command->str);
}

static int run(struct invocation *invocation, struct error *error)
{
	struct counting counting = { .invocation = invocation };
	g_autoptr(json_object) counts = NULL;
	int result;

	if (!invocation->argument_count) {
		counting.duration = USUAL_DURATION;
		if (!param_given(invocation->params, pid))
			param_set(invocation->params, all, true);
	}
	param_set(invocation->params, topdown, true);
	result = counting_begin(&counting, STDOUT_FILENO, error)
			 ?: counting_run(&counting, &counts, error);
	counting_end(&counting);
	if (!param_given(invocation->params, pid) && !param_given(invocation->params, all))
		suggest_recording(json_get(counts, "topdown"), invocation->arguments);
	if (counts && invocation->json)
		report_print_json(json_get(counts, "topdown"));
	else if (counts)
		print(json_get(counts, "topdown"));
	return result;
}

static const struct command_option options[] = {
	{ "for", OPTION_DURATION, "DURATION", .help = "stop after this long" },
	{ "output", OPTION_TEXT, "FILE", .letter = 'o', .help = "write the report here" },
	{ 0 },
};

const struct command topdown_command = {
	.name = "topdown",
	.summary = "which bottleneck it is, and the command that locates it",
	.arguments = "[-- COMMAND [ARGUMENT]...]",
	.runs_program = true,
	.params = PARAMS_topdown,
	.options = options,
	.details =
		"With no command it counts for 3 s, and with no --pid all that the daemon "
		"samples.\n"
		"It needs hardware counters; without them, use cachectl query --event mem-wait.\n\n"
		"  cachectl topdown -- ./bench\n"
		"  cachectl topdown --pid 1234 --for 10s\n",
	.run = run,
};
