/* The `top` method: the last few seconds, with each row's recent past. It reads only memory. */
#include "common/clock.h"
#include "common/containers.h"
#include "reports/cpu_time.h"
#include "reports/ratios.h"

#define WINDOW_SECONDS 5
#define HISTORY_SECONDS 30

struct history {
	int64_t values[HISTORY_SECONDS];
};

/* Cuts the rows down to the window, and returns each one's history. */
static GHashTable *split_by_second(struct grouping *grouping, int64_t window_start)
{
	const struct profile *profile = grouping->profile;
	GHashTable *histories = id_table_create(g_free);

	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries) {
		struct row *row = g_ptr_array_index(grouping->row_of_entry, i);
		struct history *history = g_hash_table_lookup(histories, row);
		int64_t second = (entry->time - profile->selection.since) / NS_PER_S;

		if (!history) {
			history = g_new0(struct history, 1);
			g_hash_table_insert(histories, row, history);
		}
		history->values[CLAMP(second, 0, HISTORY_SECONDS - 1)] += entry->value;
		if (entry->time < window_start)
			row_count(row, entry, -1);
	}
	grouping_sort(grouping);
	return histories;
}

static void describe_rows(struct query *query, struct grouping *grouping,
			  const struct profile *window)
{
	const struct profile *past = grouping->profile;
	g_autoptr(GHashTable) histories = split_by_second(grouping, window->selection.since);
	json_object *rows =
		grouping_describe(grouping, window->selection.limit, window->value, query->result);
	int64_t first_second =
		CLAMP((past->from - past->selection.since) / NS_PER_S, 0, HISTORY_SECONDS - 1);

	JSON_FOR_EACH(described, i, rows) {
		const struct row *row = g_ptr_array_index(grouping->rows, i);
		const struct history *history = g_hash_table_lookup(histories, row);
		json_object *values = json_add_array(described, "history");

		json_set_double(described, "rate",
				(double)row->value * NS_PER_S / MAX(window->coverage.covered, 1));
		for (int64_t second = first_second; second < HISTORY_SECONDS; second++)
			json_object_array_add(values,
					      json_object_new_int64(history->values[second]));
	}
}

static int load_seconds(struct query *query, struct selection selection, int seconds,
			unsigned int details, struct profile **profile)
{
	const struct batch *last = query_newest_batch(query);
	int64_t end = last ? last->end : query->now;

	selection.step = NS_PER_S;
	selection.until = end + (NS_PER_S - end % NS_PER_S) % NS_PER_S;
	selection.since = selection.until - seconds * NS_PER_S;
	return profile_load(query, &selection, details, profile);
}

int top_report(struct query *query)
{
	g_autoptr(GPtrArray) offered =
		events_offered(query, &(struct selection){ .only_recent = true });
	AUTO(profile) *window = NULL;
	AUTO(profile) *past = NULL;
	AUTO(grouping) *grouping = NULL;
	struct selection selection;
	json_object *events;
	struct keys keys;
	int result = filters_parse(query, &selection);

	if (result == 0 && (selection.has_range || selection.recording))
		return error_set(&query->error, EINVAL,
				 "top shows the present: since, until and record are for query");
	result = result
			 ?: keys_parse(param_get(query->params, by) ?: "process", &keys,
				       &query->error);
	selection.only_recent = true;
	if (result == 0)
		keys_prefer_event(query, &keys, &selection);
	result = result ?: load_seconds(query, selection, WINDOW_SECONDS, 0, &window);
	result = result
			 ?: load_seconds(query, selection, HISTORY_SECONDS,
					 keys.details | DETAIL_TIME, &past);
	result = result ?: grouping_create(query, past, &keys, &grouping);
	if (result != 0)
		return result;
	profile_describe(query, window, query->result);
	describe_rows(query, grouping, window);
	ratios_add(query, window, grouping, json_get(query->result, "rows"));
	cpu_time_add(query, window, grouping, json_get(query->result, "rows"));
	events = json_add_array(query->result, "events");
	ARRAY_FOR_EACH(const struct event, event, i, offered)
		json_object_array_add(events, json_text(event->name));
	return 0;
}
