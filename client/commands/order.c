#include "client/report.h"
#include "common/log.h"

static int explain_no_rows(const json_object *report, struct error *error)
{
	error_format(error, "no function to order.");
	JSON_FOR_EACH(note, i, json_get(report, "notes"))
		error_format(error, "%s %s", error->text, json_object_get_string(note));
	return -ENODATA;
}

/* Standard output is input for the linker, so messages go to standard error. */
static int print(const json_object *report, struct error *error)
{
	const json_object *rows = json_get(report, "rows");
	g_autofree char *total = report_describe_total(report);

	if (!json_length(rows))
		return explain_no_rows(report, error);
	JSON_FOR_EACH(row, i, rows)
		terminal_say("%s", report_text(row, "linkage_name"));
	fflush(stdout);
	log_line("%zu function%s of %s, by %s (%s)%s", json_length(rows),
		 json_length(rows) == 1 ? "" : "s", report_text(report, "object"),
		 report_event_name(report), total,
		 json_get_int(report, "calls") ? ", callers beside callees" : "");
	report_log_notes(report);
	return 0;
}

static int run(struct invocation *invocation, struct error *error)
{
	g_autoptr(json_object) report = NULL;
	int failure = report_ask(invocation, "order", &report, error);

	return failure || invocation->json ? failure : print(report, error);
}

const struct command order_command = {
	.name = "order",
	.summary = "list a file's hot functions in an order for its linker",
	.params = PARAMS_order,
	.details =
		"It uses l1i-miss where there is any, else samples of execution, and lists every\n"
		"function that was seen to run unless --limit is given.\n"
		"\n"
		"Example:\n"
		"  cachectl order --object ./server >server.order\n"
		"  cc -ffunction-sections -fuse-ld=lld -Wl,--symbol-ordering-file=server.order "
		"...\n",
	.run = run,
};
