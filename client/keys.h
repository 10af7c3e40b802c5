/* The columns that name a report's rows, chosen by its `by` keys. */
#pragma once

#include "client/table.h"
#include "common/protocol/protocol.h"

struct keys;

/* `report` has `by` and `rows`, and must outlive the result. */
struct keys *keys_create(const json_object *report);
void keys_destroy(struct keys *keys);
DEFINE_AUTO(keys, keys_destroy)

void keys_add_columns(const struct keys *keys, struct table *table);
void keys_add_cells(const struct keys *keys, struct table *table, const json_object *row);

/* The text of the cells that name the row, with tabs between. The caller frees it. */
char *keys_text(const struct keys *keys, const json_object *row);

/* Whether the report is grouped by this key. */
bool keys_include(const json_object *report, enum key_id key);
