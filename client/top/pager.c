#include "client/top/pager.h"

#include "common/protocol/protocol.h"

struct pager *pager_create(json_object *list, const json_object *row)
{
	static const char *const narrowing[] = { PARAM_NAME(symbol), PARAM_NAME(object),
						 PARAM_NAME(process_id) };
	struct pager *pager;

	if (!json_get_text(row, "symbol") && !param_get(list, symbol))
		return NULL;
	pager = g_new0(struct pager, 1);
	json_object_deep_copy(list, &pager->params, NULL);
	json_object_object_del(pager->params, PARAM_NAME(by));
	json_object_object_del(pager->params, PARAM_NAME(limit));
	for (size_t i = 0; i < G_N_ELEMENTS(narrowing); i++)
		if (json_get_text(row, narrowing[i]))
			json_set_text(pager->params, narrowing[i],
				      json_get_text(row, narrowing[i]));
	/* More than the list's few seconds, which leave most instructions without a sample. */
	param_set(pager->params, since, "1m");
	return pager;
}

void pager_destroy(struct pager *pager)
{
	g_clear_pointer(&pager->sheet, sheet_destroy);
	json_object_put(pager->params);
	g_free(pager);
}

void pager_show(struct pager *pager, const json_object *report, int page)
{
	g_clear_pointer(&pager->sheet, sheet_destroy);
	pager->sheet = sheet_create(report, (struct sheet_options){ .full = true });
	pager->first = 0;
	pager_move(pager, (int)pager->sheet->hottest - page / 2, page);
}

void pager_move(struct pager *pager, int lines, int page)
{
	int64_t last = pager->sheet ? MAX((int64_t)pager->sheet->lines->len - page, 0) : 0;

	pager->first = CLAMP((int64_t)pager->first + lines, 0, last);
}
