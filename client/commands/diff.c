#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "client/keys.h"
#include "client/report.h"
#include "common/clock.h"
#include "common/units.h"

/* What is compared for one side, "base" or "target": its total, or its rate. */
static double amount(const json_object *report, const json_object *row, const char *side)
{
	g_autofree char *member =
		g_strconcat(side, json_get_bool(report, "per_run") ? "_value" : "_rate", NULL);

	return json_get_double(row, member);
}

static struct short_text format_amount(const json_object *report, const json_object *row,
				       const char *side)
{
	return units_value(amount(report, row, side), report_unit(report));
}

static char *describe_change(const json_object *report, const json_object *row)
{
	double base = amount(report, row, "base");

	if (!json_get_bool(row, "significant"))
		return g_strdup("noise");
	if (base == 0 || amount(report, row, "target") == 0)
		return g_strdup(base == 0 ? "new" : "gone");
	return g_strdup_printf("%+.0f%% (%+.0f..%+.0f)",
			       100 * json_get_double(row, "change") / base,
			       floor(100 * (json_get_double(row, "ratio_low") - 1)),
			       ceil(100 * (json_get_double(row, "ratio_high") - 1)));
}

static void add_cpu(struct table *table, const json_object *report, const json_object *row,
		    const char *side)
{
	g_autofree char *member = g_strconcat(side, "_cpu", NULL);
	double busy = json_get_double(row, member);
	double seconds = json_get_double(json_get(report, side), "covered");

	if (!json_get(row, member))
		table_add(table, "?");
	else if (json_get_bool(report, "per_run"))
		table_add(table, units_value(busy * seconds * NS_PER_S, "ns").text);
	else
		table_add(table, units_percent(busy).text);
}

static void print_rows(const json_object *report, bool with_cpu)
{
	json_object *rows = json_get(report, "rows");
	bool per_run = json_get_bool(report, "per_run");
	AUTO(keys) *keys = keys_create(report);
	AUTO(table) *table = table_create();

	table_add_number_columns(table, "CHANGE", per_run ? "BASE" : "BASE/s",
				 per_run ? "TARGET" : "TARGET/s", "SAMPLES", NULL);
	if (with_cpu)
		table_add_number_columns(table, "BASE CPU", "TARGET CPU", NULL);
	keys_add_columns(keys, table);
	JSON_FOR_EACH(row, i, rows) {
		g_autofree char *change = describe_change(report, row);

		table_add(table, change);
		table_add(table, format_amount(report, row, "base").text);
		table_add(table, format_amount(report, row, "target").text);
		table_addf(table, "%" PRId64 " > %" PRId64, json_get_int(row, "base_samples"),
			   json_get_int(row, "target_samples"));
		if (with_cpu) {
			add_cpu(table, report, row, "base");
			add_cpu(table, report, row, "target");
		}
		keys_add_cells(keys, table, row);
	}
	if (json_length(rows))
		table_print(table);
}

static bool is_cpu_time(const json_object *report)
{
	return g_str_equal(report_unit(report), "ns") &&
	       g_str_equal(report_text(json_get(report, "event"), "source"), "software");
}

static void print(const json_object *report)
{
	json_object *total = json_get(report, "total");
	g_autofree char *base = report_describe_range(json_get(report, "base"));
	g_autofree char *target = report_describe_range(json_get(report, "target"));
	g_autofree char *change = describe_change(report, total);

	report_print_event(json_get(report, "event"));
	terminal_say("Base:    %s", base);
	terminal_say("Target:  %s", target);
	if (json_get_int(total, "base_samples") || json_get_int(total, "target_samples"))
		terminal_say("In all:  %s a %s, then %s: %s",
			     format_amount(report, total, "base").text,
			     json_get_bool(report, "per_run") ? "run" : "second",
			     format_amount(report, total, "target").text, change);
	putchar('\n');
	print_rows(report, json_get(total, "base_cpu") && !is_cpu_time(report));
	report_print_notes(report);
}

/* Code that ran and never missed still has CPU time. */
static bool saw_nothing(const json_object *total)
{
	return !json_get_int(total, "base_samples") && !json_get_int(total, "target_samples") &&
	       json_get_double(total, "base_cpu") <= 0 && json_get_double(total, "target_cpu") <= 0;
}

static int run(struct invocation *invocation, struct error *error)
{
	g_autoptr(json_object) result = NULL;
	int failure = report_ask(invocation, "diff", &result, error);

	if (failure)
		return failure;
	if (!invocation->json)
		print(result);
	if (json_get_bool(result, "failed"))
		return error_set(error, ERANGE, "the target is more than %g%% above the base",
				 param_get(invocation->params, fail_above));
	if (param_given(invocation->params, fail_above) && saw_nothing(json_get(result, "total")))
		return error_set(error, ENODATA,
				 "--fail-above has nothing to judge: neither side has samples");
	return 0;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "what changed between two ranges, runs, builds or boots",
	.params = PARAMS_diff,
	.has_no_range = true,
	.details =
		"A SIDE is FROM..TO (times or marks), a recording's name, pid:N, build:BUILD_ID,\n"
		"or boot:0 for this boot and boot:-1 for the one before. Rates are for each "
		"second\n"
		"sampled, and a change within its 99% interval is called noise.\n"
		"\n"
		"Examples:\n"
		"  cachectl diff --base '2h ago..deploy' --target deploy..now --comm server\n"
		"  cachectl diff --base old --target new --per-run --fail-above 10\n",
	.run = run,
};
