/* The columns that set a process's events against its instructions. */
#pragma once

#include "client/table.h"
#include "common/json.h"

/* The room that they take. */
int ratio_columns_width(const json_object *report);

/* Both add nothing unless the report's rows have ratios. */
void ratio_columns_add(const json_object *report, struct table *table);
void ratio_columns_add_cells(const json_object *report, struct table *table,
			     const json_object *row);
