#include "client/columns.h"
#include "client/report.h"

static void print(const json_object *report)
{
	json_object *rows = json_get(report, "rows"), *events = json_get(report, "events");
	g_autoptr(json_object) totals = json_object_new_array();
	AUTO(table) *table = table_create();

	for (size_t i = 0; i < json_length(events); i++)
		json_object_array_add(
			totals,
			json_object_get(json_get(json_object_array_get_idx(events, i), "total")));
	event_columns_add(report, table);
	table_add_text_column(table, "TYPE", CUT_SYMBOL);
	JSON_FOR_EACH(row, i, rows) {
		event_columns_add_cells(report, json_get(row, "counts"), totals, table);
		table_add(table, json_get_text(row, "type") ?: "[unknown]");
	}
	report_print_heading(report);
	if (json_length(rows))
		table_print(table);
	report_print_notes(report);
	event_columns_explain(report);
}

static int run(struct invocation *invocation, struct error *error)
{
	return report_run(invocation, "types", print, error);
}

const struct command types_command = {
	.name = "types",
	.summary = "rank data types by their misses",
	.params = PARAMS_types,
	.details =
		"Needs debug information, and an event that lands on the access itself: a precise\n"
		"hardware event (on AMD, one such as llc-miss:p), mem-wait or page-faults.\n"
		"--event picks the one to rank by.\n"
		"\n"
		"Examples:\n"
		"  cachectl types --comm postgres\n"
		"  cachectl query --by type,field --pid 4242\n",
	.run = run,
};
