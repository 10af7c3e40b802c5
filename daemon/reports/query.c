/* The `query` method: rows over a range of time. */
#include "query/typed_profile.h"
#include "reports/ratios.h"
#include "reports/reports.h"

static int rows_report(struct query *query)
{
	AUTO(profile) *profile = NULL;
	AUTO(grouping) *grouping = NULL;
	struct selection selection;
	struct keys keys;
	int result = selection_parse(query, &selection);

	result = result
			 ?: keys_parse(json_get_text(query->params, "by") ?: "process,symbol",
				       &keys, &query->error);
	if (result == 0 && (keys_have(&keys, &type_key) || keys_have(&keys, &field_key)))
		typed_selection_default(query, &selection);
	result = result ?: profile_load(query, &selection, keys.details, &profile);
	result = result ?: grouping_create(query, profile, &keys, &grouping);
	if (result != 0)
		return result;
	if (keys.count == 1 && keys_have(&keys, &time_key) && !json_get(query->params, "limit"))
		selection.limit = SIZE_MAX;
	profile_describe(query, profile, query->result);
	ratios_add(query, profile, grouping,
		   grouping_describe(grouping, selection.limit, profile->value, query->result));
	return 0;
}

int query_report(struct query *query)
{
	if (json_get_bool(query->params, "callers") || json_get_bool(query->params, "calltree"))
		return tree_report(query);
	return rows_report(query);
}
