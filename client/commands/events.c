#include "client/counting.h"
#include "client/report.h"

static const char *use_of(const json_object *event)
{
	if (json_get_bool(event, "sampled"))
		return "sampling now";
	if (!json_get_bool(event, "can_sample"))
		return "count only";
	return json_get_bool(event, "can_count") ? "sample, count" : "sample only";
}

static char *native_of(const json_object *event)
{
	const char *native = report_text(event, "native"), *config1 = report_text(event, "config1");
	bool extra = !g_str_equal(config1, "0x0");

	if (json_get_bool(event, "generic"))
		return g_strdup_printf("generic %s", native);
	return g_strdup_printf("%s (%s%s%s)", native, report_text(event, "config"),
			       extra ? ", " : "", extra ? config1 : "");
}

static void print_events(const json_object *events)
{
	AUTO(table) *table = table_create();

	table_add_text_column(table, "EVENT", CUT_NEVER);
	table_add_text_column(table, "USE", CUT_NEVER);
	table_add_text_column(table, "ADDRESS", CUT_NEVER);
	table_add_text_column(table, "WHAT IT MEASURES", CUT_NEVER);
	JSON_FOR_EACH(event, i, events) {
		const char *address = json_get_bool(event, "precise") ? "exact" : "skids";
		const char *counted_as = json_get_text(event, "counted_as");
		g_autofree char *native = native_of(event);

		table_add(table, report_text(event, "name"));
		table_add(table, use_of(event));
		table_add(table, json_get_bool(event, "can_sample") ? address : "-");
		table_add(table, report_text(event, "description"));
		if (!g_str_equal(report_text(event, "source"), "hardware"))
			continue;
		for (int column = 0; column < 3; column++)
			table_add(table, NULL);
		table_addf(table, "  %s%s%s", native, counted_as ? "; stat counts " : "",
			   counted_as ?: "");
	}
	table_print(table);
}

static void print(const json_object *report)
{
	json_object *left_out = json_get(report, "left_out");

	terminal_say(
		"%s (%s): %s", json_get_text(report, "model") ?: "A model not in the catalogue",
		report_text(report, "cpu"),
		json_get_bool(report, "tried") ? "each event was opened on this host"
					       : "the choice for bare metal; nothing was opened");
	if (json_length(json_get(report, "events"))) {
		putchar('\n');
		print_events(json_get(report, "events"));
	}
	if (json_length(left_out))
		putchar('\n');
	counting_print_left_out(left_out, "Not available");
}

const struct command events_command = {
	.name = "events",
	.summary = "what this host can count and sample, and why not the rest",
	.params = PARAMS_events,
	.details = "Besides those listed, an event may be one of perf's names (cache-misses), a "
		   "vendor's\n"
		   "(LL_CACHE_MISS_RD), a number (r20d1) or terms (cpu/event=0xd1,umask=0x20/).\n",
	.print = print,
};
