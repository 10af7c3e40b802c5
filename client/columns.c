#include "client/columns.h"

#include "client/report.h"
#include "common/units.h"

static json_object *event_at(const json_object *report, size_t index)
{
	return json_get(json_object_array_get_idx(json_get(report, "events"), index), "event");
}

static double value_at(const json_object *counts, size_t index)
{
	return index < json_length(counts)
		       ? json_get_double(json_object_array_get_idx(counts, index), "value")
		       : 0;
}

void event_columns_add(const json_object *report, struct table *table)
{
	for (size_t i = 0; i < json_length(json_get(report, "events")); i++) {
		table_add_number_column(table, report_text(event_at(report, i), "name"));
		table_add_number_column(table, "");
	}
}

void event_columns_add_cells(const json_object *report, const json_object *counts,
			     const json_object *wholes, struct table *table)
{
	for (size_t i = 0; i < json_length(json_get(report, "events")); i++) {
		double value = value_at(counts, i), whole = value_at(wholes, i);

		if (value > 0 && whole > 0) {
			table_add(
				table,
				units_value(value, report_text(event_at(report, i), "unit")).text);
			table_add(table, units_percent(value / whole).text);
		} else {
			table_add(table, counts ? "." : NULL);
			table_add(table, NULL);
		}
	}
}

void event_columns_explain(const json_object *report)
{
	for (size_t i = 1; i < json_length(json_get(report, "events")); i++) {
		g_autofree char *text = report_describe_event(event_at(report, i));

		terminal_say("%s", text);
	}
}

static bool has_ratios(const json_object *report)
{
	json_object *rows = json_get(report, "rows");

	return json_length(rows) &&
	       json_object_object_get_ex(json_object_array_get_idx(rows, 0), "ipc", NULL);
}

static bool is_a_count(const json_object *report)
{
	return !g_str_equal(report_unit(report), "ns");
}

int ratio_columns_width(const json_object *report)
{
	return has_ratios(report) ? (is_a_count(report) ? 15 : 6) : 0;
}

void ratio_columns_add(const json_object *report, struct table *table)
{
	const char *title = g_str_equal(report_unit(report), "misses") ? "MPKI" : "/1K INS";

	if (!has_ratios(report))
		return;
	if (is_a_count(report))
		table_add_column(table, (struct table_column){ title, true, .least_width = 5 });
	table_add_column(table, (struct table_column){ "IPC", true, .least_width = 4 });
}

static void add_cell(struct table *table, const json_object *row, const char *member)
{
	double ratio = json_get_double(row, member);

	if (!json_get(row, member))
		table_add(table, "-");
	else if (ratio < 0.005)
		table_add(table, "<0.01");
	else
		table_addf(table, "%.*f", ratio < 100 ? 2 : 0, ratio);
}

void ratio_columns_add_cells(const json_object *report, struct table *table, const json_object *row)
{
	if (!has_ratios(report))
		return;
	if (is_a_count(report))
		add_cell(table, row, "per_kilo_instruction");
	add_cell(table, row, "ipc");
}
