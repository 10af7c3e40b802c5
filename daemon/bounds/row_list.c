#include "bounds/row_list.h"

void row_list_divert(struct row_list *list, struct allowance *allowance, unsigned int number)
{
	g_autofree char *marker = g_strdup_printf(ROW_LIST_MARKER "%u" ROW_LIST_MARKER, number);

	/* json-c prints such a number as the text that it is given. */
	json_object_array_add(list->array, json_object_new_double_s(0, marker));
	list->spool = spool_create(allowance, SPOOL_JSON);
}

void row_list_destroy(struct row_list *list)
{
	g_clear_pointer(&list->spool, spool_destroy);
	g_free(list);
}

bool row_list_add(struct row_list *list, json_object *row)
{
	list->count++;
	if (!list->spool) {
		json_object_array_add(list->array, row);
		return true;
	}
	if (list->count > 1)
		g_string_append_c(list->spool->text, ',');
	g_string_append(list->spool->text, json_line(row));
	json_object_put(row);
	return spool_settle(list->spool, list->count, list->expected);
}
