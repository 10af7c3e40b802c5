#include "client/columns.h"
#include "client/report.h"

static void print(const json_object *report)
{
	g_autoptr(json_object) totals = json_object_new_array();
	AUTO(table) *table = table_create();

	JSON_FOR_EACH(event, i, json_get(report, "events"))
		json_object_array_add(totals, json_object_get(json_get(event, "total")));
	event_columns_add(report, table);
	table_add_text_column(table, "TYPE", CUT_SYMBOL);
	JSON_FOR_EACH(row, i, json_get(report, "rows")) {
		event_columns_add_cells(report, json_get(row, "counts"), totals, table);
		table_add(table, json_get_text(row, "type") ?: "[unknown]");
	}
	report_print_table(report, table);
	event_columns_explain(report);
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
	.print = print,
};
