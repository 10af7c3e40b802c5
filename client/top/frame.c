#include "client/top/frame.h"

#include <inttypes.h>

#include "client/columns.h"
#include "client/report.h"
#include "common/containers.h"
#include "common/moment.h"

#define LONGEST_HISTORY 30

/* The history gets only the width that the names leave over. */
static size_t history_seconds(const json_object *report, int width)
{
	bool long_names = keys_include(report, KEY_symbol) || keys_include(report, KEY_object) ||
			  keys_include(report, KEY_address);
	int spare = long_names ? (width - 70) / 2 : width - 53 - ratio_columns_width(report);

	if (!width)
		return LONGEST_HISTORY;
	return spare < 8 ? 0 : MIN(spare, LONGEST_HISTORY);
}

/* The last `seconds` values, with zeros before a short history. Returns the largest. */
static double read_history(const json_object *row, double *values, size_t seconds)
{
	json_object *history = json_get(row, "history");
	size_t length = json_length(history);
	double peak = 0;

	for (size_t i = 0; i < seconds; i++) {
		size_t age = seconds - i;

		values[i] =
			age > length ? 0 : json_object_get_double(json_at(history, length - age));
		peak = MAX(peak, values[i]);
	}
	return peak;
}

static void add_columns(struct table *table, const json_object *report, size_t seconds)
{
	g_autofree char *value = report_value_title(json_get(report, "event"));
	g_autofree char *rate = g_strconcat(value, "/s", NULL);
	g_autofree char *history = g_strdup_printf("LAST %zus", seconds);

	/* Wide enough for any value, so that the columns do not shift between frames. */
	table_add_column(table, (struct table_column){ "SHARE", true, .least_width = 6 });
	table_add_column(table, (struct table_column){ rate, true, .least_width = 7 });
	table_add_number_columns(table, "SAMPLES", NULL);
	if (seconds)
		table_add_column(table, (struct table_column){ history, .least_width = seconds });
}

struct frame_table frame_tabulate(const json_object *report, const struct keys *keys,
				  const GPtrArray *rows, int width)
{
	struct table *table = table_create();
	size_t seconds = history_seconds(report, width);
	double values[LONGEST_HISTORY], peak = 0;

	add_columns(table, report, seconds);
	keys_add_columns(keys, table);
	ratio_columns_add(report, table);
	ARRAY_FOR_EACH(json_object, row, i, rows) {
		double largest = read_history(row, values, seconds);

		peak = MAX(peak, largest);
	}
	ARRAY_FOR_EACH(json_object, row, i, rows) {
		g_autofree char *sparkline = NULL;

		columns_add_figures(report, table, row, "rate");
		read_history(row, values, seconds);
		sparkline = terminal_sparkline(values, seconds, peak);
		if (seconds)
			table_add(table, sparkline);
		keys_add_cells(keys, table, row);
		ratio_columns_add_cells(report, table, row);
	}
	return (struct frame_table){ table, FRAME_HISTORY + (seconds > 0) };
}

char *frame_describe(const json_object *report)
{
	g_autofree char *total = report_describe_total(report);
	int64_t to = json_get_int(report, "to");

	return g_strdup_printf("%s  last %" PRId64 " s: %s", moment_format_clock(to).text,
			       to - json_get_int(report, "from"), total);
}

void frame_print(const json_object *report)
{
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	g_autofree char *summary = frame_describe(report);
	AUTO(keys) *keys = keys_create(report);
	AUTO(table) *table = NULL;

	JSON_FOR_EACH(row, i, json_get(report, "rows"))
		g_ptr_array_add(rows, row);
	table = frame_tabulate(report, keys, rows, terminal_columns()).table;
	report_print_event(json_get(report, "event"));
	terminal_say("%s", summary);
	if (rows->len)
		table_print(table);
	report_print_notes(report);
	putchar('\n');
}
