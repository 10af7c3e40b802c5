#include "client/event_columns.h"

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
