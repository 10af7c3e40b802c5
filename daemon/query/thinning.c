#include "query/thinning.h"

#include "common/containers.h"
#include "common/moment.h"
#include "common/units.h"
#include "query/profile.h"

#define SAME_SPAN_WITHIN NS_PER_S
#define STACKLESS_WORTH_A_NOTE 0.05

static void join_oldest(struct thinned_spans *spans)
{
	struct thinned_span *list = spans->list;

	list[1].start = MIN(list[0].start, list[1].start);
	list[1].end = MAX(list[0].end, list[1].end);
	list[1].one_in = MAX(list[0].one_in, list[1].one_in);
	memmove(list, list + 1, --spans->count * sizeof(*list));
}

void thinning_take_tick(struct thinned_spans *spans, const struct tick_message *tick)
{
	struct thinned_span *last = spans->count ? &spans->list[spans->count - 1] : NULL;
	struct thinned_span span = { tick->end - tick->duration, tick->end,
				     tick->budget.stacks_were_one_in };

	if (span.one_in <= 1)
		return;
	if (last && ABS(span.start - last->end) < SAME_SPAN_WITHIN) {
		last->end = span.end;
		last->one_in = MAX(last->one_in, span.one_in);
		return;
	}
	if (spans->count == THINNED_SPANS)
		join_oldest(spans);
	spans->list[spans->count++] = span;
}

/* One span around all the thinning within the profile's range; `one_in` is 0 if there was none. */
static struct thinned_span find_within(const struct thinned_spans *spans,
				       const struct profile *profile)
{
	struct thinned_span found = { .start = INT64_MAX };

	for (unsigned int i = 0; i < spans->count; i++) {
		const struct thinned_span *span = &spans->list[i];

		if (span->end <= profile->from || span->start >= profile->to)
			continue;
		found.start = MIN(found.start, MAX(span->start, profile->from));
		found.end = MAX(found.end, MIN(span->end, profile->to));
		found.one_in = MAX(found.one_in, span->one_in);
	}
	return found;
}

static double stackless_share(const struct profile *profile)
{
	int64_t stackless = 0;

	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries)
		if (!entry->stack && !entry->folded)
			stackless += entry->samples;
	return (double)stackless / profile->samples;
}

static struct short_text nearest_second(int64_t time)
{
	return moment_format_zoned((time + NS_PER_S / 2) / NS_PER_S);
}

void thinning_note(struct query *query, const struct profile *profile)
{
	struct thinned_span span = find_within(&query->health.thinned, profile);
	bool is_of_earlier_run = profile->from < query->health.started - NS_PER_S;
	double share;

	if (profile->selection.recording || (!span.one_in && !is_of_earlier_run))
		return;
	share = stackless_share(profile);
	if (span.one_in && share > 0)
		query_note(query,
			   "%s of these samples have no callers, so callers' values are too low. "
			   "Between %s and %s, stacks were thinned to as few as 1 in %u to stay "
			   "under --max-cpu.",
			   units_percent(share).text, nearest_second(span.start).text,
			   nearest_second(span.end).text, span.one_in);
	else if (share > STACKLESS_WORTH_A_NOTE)
		query_note(query,
			   "%s of these samples have no callers, so callers' values are too low. "
			   "Before the daemon last started, stacks may have been thinned to stay "
			   "under --max-cpu, or turned off.",
			   units_percent(share).text);
}
