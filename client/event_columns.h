/* A column for each of a report's `events`, filled from the `counts` that run parallel to them. */
#pragma once

#include "client/table.h"
#include "common/json.h"

void event_columns_add(const json_object *report, struct table *table);
/* A value and its share of the same event's in `wholes`. NULL `counts` give empty cells. */
void event_columns_add_cells(const json_object *report, const json_object *counts,
			     const json_object *wholes, struct table *table);
/* Says what each event but the first is; the heading has that. */
void event_columns_explain(const json_object *report);
