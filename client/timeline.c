#include "client/timeline.h"

#include <inttypes.h>

#include "client/keys.h"
#include "client/report.h"
#include "common/clock.h"
#include "common/moment.h"

#define BAR_WIDTH 36
#define BAR_WIDTH_BESIDE_NAMES 12

static int earlier_then_larger(const void *a, const void *b)
{
	json_object *const *left = a, *const *right = b;
	int64_t order = json_get_int(*left, "time") - json_get_int(*right, "time");

	if (!order)
		order = json_get_int(*right, "value") - json_get_int(*left, "value");
	return (order > 0) - (order < 0);
}

static double largest_value(const json_object *rows)
{
	double largest = 0;

	for (size_t i = 0; i < json_length(rows); i++)
		largest =
			MAX(largest, json_get_double(json_object_array_get_idx(rows, i), "value"));
	return largest;
}

/* Not a zero: the daemon may not have been running. */
static void add_gap(struct table *table, int64_t from, int64_t to)
{
	table_add(table, moment_format(from).text);
	table_add(table, "-");
	table_add(table, "-");
	table_addf(table, "(no samples for %s)", units_duration((to - from) * NS_PER_S).text);
}

static void add_rows(struct table *table, const json_object *report, const struct keys *keys,
		     bool time_alone)
{
	json_object *rows = json_get(report, "rows");
	int64_t step = json_get_int(report, "step"), expected = INT64_MAX;
	/* Rows that a limit cut would pass for gaps. */
	bool show_gaps = time_alone && step && !json_get_int(report, "more_rows");
	double largest = largest_value(rows);

	json_object_array_sort(rows, earlier_then_larger);
	for (size_t i = 0; i < json_length(rows); i++) {
		json_object *row = json_object_array_get_idx(rows, i);
		int64_t time = json_get_int(row, "time");
		double value = json_get_double(row, "value");
		g_autofree char *bar =
			terminal_bar(largest ? value / largest : 0,
				     time_alone ? BAR_WIDTH : BAR_WIDTH_BESIDE_NAMES);

		if (show_gaps && time > expected)
			add_gap(table, expected, time);
		expected = time + step;
		keys_add_cells(keys, table, row);
		table_add(table, units_value(value, report_unit(report)).text);
		table_addf(table, "%" PRId64, json_get_int(row, "samples"));
		table_add(table, bar);
	}
}

void timeline_print(const json_object *report)
{
	g_autofree char *title = report_value_title(json_get(report, "event"));
	g_autofree char *step = g_strdup_printf(
		"PER %s", units_exact_duration(json_get_int(report, "step") * NS_PER_S).text);
	AUTO(keys) *keys = keys_create(report);
	AUTO(table) *table = table_create();

	report_print_heading(report);
	if (json_length(json_get(report, "rows"))) {
		keys_add_columns(keys, table);
		table_add_number_column(table, title);
		table_add_number_column(table, "SAMPLES");
		table_add_text_column(table, step, CUT_NEVER);
		add_rows(table, report, keys, json_length(json_get(report, "by")) == 1);
		table_print(table);
	}
	report_print_notes(report);
}
