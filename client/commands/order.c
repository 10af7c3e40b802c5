#include "client/connection.h"
#include "client/report.h"
#include "client/terminal.h"
#include "common/log.h"

static char *join_notes(const json_object *notes)
{
	GString *text = g_string_new("no function to order.");

	for (size_t i = 0; i < json_length(notes); i++)
		g_string_append_printf(text, " %s",
				       json_object_get_string(json_object_array_get_idx(notes, i)));
	return g_string_free(text, FALSE);
}

/* Standard output is input for the linker, so messages go to standard error. */
static int print(const json_object *report, struct error *error)
{
	const json_object *rows = json_get(report, "rows"), *notes = json_get(report, "notes");
	g_autofree char *total = report_describe_total(report);
	g_autofree char *why = join_notes(notes);

	if (!json_length(rows))
		return error_set(error, ENODATA, "%s", why);
	for (size_t i = 0; i < json_length(rows); i++)
		terminal_say("%s", report_text(json_object_array_get_idx(rows, i), "linkage_name"));
	fflush(stdout);
	log_line("%zu function%s of %s, by %s (%s)%s", json_length(rows),
		 json_length(rows) == 1 ? "" : "s", report_text(report, "object"),
		 report_text(json_get(report, "event"), "name"), total,
		 json_get_int(report, "calls") ? ", callers beside callees" : "");
	for (size_t i = 0; i < json_length(notes); i++)
		log_line("%s", json_object_get_string(json_object_array_get_idx(notes, i)));
	return 0;
}

static int run(struct invocation *invocation, struct error *error)
{
	g_autoptr(json_object) report = NULL;
	int failure = connection_call_once(invocation->socket, "order", invocation->params, &report,
					   error);

	if (failure)
		return failure;
	if (!invocation->json)
		return print(report, error);
	report_print_json(report);
	return 0;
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
