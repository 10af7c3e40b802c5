#include "client/report.h"
#include "client/why_sheet.h"

#define WIDTH_IN_A_PIPE 80
#define WIDEST 100

static void print(const json_object *report)
{
	struct sheet *sheet =
		why_sheet_create(report, MIN(terminal_columns() ?: WIDTH_IN_A_PIPE, WIDEST));

	report_print_heading(report);
	sheet_print(sheet);
	sheet_destroy(sheet);
}

const struct command why_command = {
	.name = "why",
	.summary = "explain the costliest waits on memory, and say what to try",
	.params = PARAMS_why,
	.details =
		"The event is mem-wait, whose times are estimates, unless --event names a precise\n"
		"hardware event about data. It shows 5 waits unless --limit is given.\n"
		"\n"
		"Examples:\n"
		"  cachectl why\n"
		"  cachectl why --comm postgres --since 10m\n"
		"  cachectl why --cause false-sharing\n",
	.print = print,
};
