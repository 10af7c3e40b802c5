#include "series/survey.h"

#include "common/containers.h"
#include "common/moment.h"
#include "keys/key.h"
#include "query/health.h"
#include "spans/bucket_plan.h"

static bool offers_clock(struct query *query, const struct selection *selection)
{
	g_autoptr(GPtrArray) offered = events_offered(query, selection);

	ARRAY_FOR_EACH(const struct event, event, i, offered)
		if (g_str_equal(event->name, CLOCK_EVENT))
			return true;
	return false;
}

/* The first moment of the range at which the event is stored; INT64_MAX if there is none. */
static int64_t first_stored(struct query *query, const struct selection *selection, int64_t id)
{
	g_autoptr(GArray) buckets =
		reader_buckets(query_reader(query), id, selection->since, selection->until);
	int64_t first = INT64_MAX;

	STRUCTS_FOR_EACH(const struct stored_bucket, bucket, i, buckets)
		first = MIN(first, MAX(bucket->start, selection->since));
	return first;
}

/* The events may have been set otherwise for a part of the history. */
static bool has_clock(struct query *query, const struct selection *selection, int64_t event_id)
{
	struct selection own = *selection;
	struct chosen_event clock;
	int64_t clock_since, event_since;

	own.event = CLOCK_EVENT;
	if (!offers_clock(query, selection) || events_choose(query, &own, &clock) != 0)
		return false;
	clock_since = first_stored(query, selection, clock.id);
	event_since = first_stored(query, selection, event_id);
	if (event_since < clock_since && clock_since < INT64_MAX)
		query_note(query,
			   "This leaves out the time before %s, which has %s but no " CLOCK_EVENT
			   ": --until reaches it.",
			   moment_format(clock_since / NS_PER_S).text, selection->event);
	return clock_since < INT64_MAX || event_since == INT64_MAX;
}

static int choose_event(struct query *query, struct selection *selection, struct event *event,
			int64_t *id)
{
	struct chosen_event chosen;
	int result = events_choose(query, selection, &chosen);

	if (result != 0)
		return result;
	*event = chosen.event;
	*id = chosen.id;
	selection->event = query_keep_text(query, event->name);
	return 0;
}

/* Waits explain a change in CPU time, so they are read even if the caller asks for the clock. */
static int choose_events(struct survey *survey, int64_t *load_id)
{
	static const struct event clock = { .name = CLOCK_EVENT };
	struct query *query = survey->query;
	struct event asked;
	int result;

	selection_prefer_diagnoses(query, &survey->detail);
	result = choose_event(query, &survey->detail, &asked, load_id);
	if (result == 0 && selection_filters_diagnoses(&survey->detail))
		result = event_require_diagnoses(query, &survey->detail, &asked);
	if (result != 0)
		return result;
	survey->has_clock = has_clock(query, &survey->detail, *load_id);
	survey->load = survey->detail;
	if (g_str_equal(asked.name, CLOCK_EVENT)) {
		survey->detail.event = NULL;
		selection_prefer_diagnoses(query, &survey->detail);
	}
	survey->has_detail = survey->has_clock && survey->detail.event;
	if (survey->has_detail) {
		selection_turn_to(query, &survey->load, &clock);
		result = choose_event(query, &survey->detail, &survey->detail_event, load_id);
	}
	survey->event = survey->has_detail && !g_str_equal(asked.name, CLOCK_EVENT)
				? &survey->detail_event
				: &survey->load_event;
	return result ?: choose_event(query, &survey->load, &survey->load_event, load_id);
}

static int parse_range(struct query *query, struct selection *selection)
{
	int result = filters_parse(query, selection);

	if (result == 0 && selection->recording)
		return error_set(&query->error, EINVAL,
				 "record: this reads the history; for a recording, use query --by "
				 "time or diff");
	if (result == 0 && !param_given(query->params, since))
		selection->since = MIN(selection->until, query->now) - NS_PER_DAY;
	selection->has_range = true;
	return result;
}

int survey_create(struct query *query, struct survey **created)
{
	AUTO(survey) *survey = g_new0(struct survey, 1);
	const struct batch *newest = query_newest_batch(query);
	g_autoptr(GArray) all = NULL;
	int64_t id = 0;
	int result;

	survey->query = query;
	result = parse_range(query, &survey->detail) ?: choose_events(survey, &id);
	if (result != 0)
		return result;
	survey->until = MIN(survey->load.until, newest ? newest->end : query->now);
	all = reader_buckets(query_reader(query), id, 0, INT64_MAX);
	survey->buckets = bucket_plan(all, &(struct plan_wishes){ .until = INT64_MAX });
	*created = g_steal_pointer(&survey);
	return query_check(query);
}

void survey_destroy(struct survey *survey)
{
	g_clear_pointer(&survey->buckets, g_array_unref);
	g_free(survey);
}

static int64_t first_data_after(const struct survey *survey, int64_t since)
{
	STRUCTS_FOR_EACH(const struct stored_bucket, bucket, i, survey->buckets)
		if (bucket->end > since)
			return MAX(bucket->start, since);
	ARRAY_FOR_EACH(const struct batch, batch, i, survey->query->batches)
		if (batch->end > since)
			return MAX(batch->start, since);
	return INT64_MAX;
}

int64_t survey_first_data(const struct survey *survey)
{
	return MIN(first_data_after(survey, survey->load.since), survey->until);
}

int64_t survey_resolution(const struct survey *survey, int64_t since, int64_t until)
{
	int64_t widest = survey->query->context->config->interval;

	STRUCTS_FOR_EACH(const struct stored_bucket, bucket, i, survey->buckets)
		if (bucket->end > since && bucket->start < until)
			widest = MAX(widest, bucket->width);
	return widest;
}

int64_t survey_fine_since(const struct survey *survey, int64_t width, int64_t until)
{
	int64_t since = 0;

	STRUCTS_FOR_EACH(const struct stored_bucket, bucket, i, survey->buckets)
		if (bucket->start < until && bucket->width > width)
			since = MAX(since, bucket->end);
	return MIN(first_data_after(survey, since), until);
}

int survey_describe(const struct survey *survey, bool is_empty)
{
	g_autoptr(json_object) unused = json_object_new_object();
	AUTO(profile) *profile = NULL;
	struct query *query = survey->query;
	int result = is_empty ? profile_load(query, &survey->load, 0, &profile) : 0;

	event_describe(survey->event, json_add_object(query->result, "event"));
	if (profile)
		profile_describe(query, profile, unused);
	if (!is_empty)
		problem_notes_add(query,
				  SPOILS_SAMPLES | SPOILS_PROCESSES | SPOILS_CGROUPS | SPOILS_PODS);
	return result;
}
