#include "reports/ranking.h"

#include "keys/coarser_keys.h"
#include "reports/cpu_time.h"
#include "reports/ratios.h"

void ranking_describe(struct query *query, const struct profile *profile,
		      const struct grouping *grouping, size_t limit, ranking_extra *extra,
		      void *context)
{
	const struct keys *keys = &grouping->keys;
	size_t count = grouping_count(grouping), shown = MIN(count, limit);
	bool is_waiting = shown && event_is(&profile->event, EVENT_MEMORY_WAIT);
	AUTO(ratios) *ratios = shown ? ratios_create(query, profile, keys) : NULL;
	AUTO(cpu_time) *cpu = is_waiting ? cpu_time_create(query, profile, keys) : NULL;
	struct row_list *rows = query_add_list(query, query->result, "rows", shown);

	keys_describe(keys, query->result);
	for (size_t i = 0; i < shown; i++) {
		const struct row *row = grouping->rows->pdata[i];
		json_object *described = grouping_describe(grouping, row, profile->value);

		if (extra)
			extra(context, i, described);
		if (ratios)
			ratios_describe(ratios, row, described);
		if (is_waiting)
			cpu_time_describe(cpu, row, described);
		if (!row_list_add(rows, described))
			break;
	}
	json_set_int(query->result, "more_rows", count - shown);
	coarser_keys_note(query, keys, grouping->profile, NULL);
}
