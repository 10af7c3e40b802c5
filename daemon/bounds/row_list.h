/*
 * An array in a result that may be long. A row takes ten times its text as JSON objects, so each
 * goes to a spool as it comes, and the array holds a marker in their place.
 */
#pragma once

#include "bounds/spool.h"
#include "common/json.h"

/* Stands on both sides of the list's number. JSON's own text never has it. */
#define ROW_LIST_MARKER "\1"

struct row_list {
	json_object *array;
	struct spool *spool; /* NULL if the rows stay in `array` */
	size_t count;
	size_t expected;
};

/* Sends the rows to a spool, and leaves the marker with this number in the array. */
void row_list_divert(struct row_list *list, struct allowance *allowance, unsigned int number);
/* Frees the list too. */
void row_list_destroy(struct row_list *list);

/* Takes the row. Returns whether to go on. */
bool row_list_add(struct row_list *list, json_object *row);
