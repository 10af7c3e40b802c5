#include "query/health.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/moment.h"
#include "common/units.h"

#define LATELY (60 * NS_PER_S)
#define COVERAGE_WORTH_A_NOTE 0.95

#define DEAD                                                                                    \
	"%s is dead: it opened, but has counted nothing while the CPUs were busy. This CPU or " \
	"its "                                                                                  \
	"hypervisor may lack it; see `cachectl events`."

void event_health_update(struct health *health, const struct event_list *events,
			 const struct tick_message *tick)
{
	health->paused_until = tick->pause_left ? tick->end + tick->pause_left : 0;
	for (unsigned int i = 0; i < events->count; i++) {
		const struct event_tick *now = &tick->events[event_list_origin(events, i)];
		struct event_health *event = &health->events[i];

		if (now->state == EVENT_DEAD && event->state != EVENT_DEAD)
			log_line(DEAD, events->events[i].name);
		event->state = now->state;
		if (now->multiplexed)
			event->multiplexed_until = health->ticked + LATELY;
		if (now->throttled)
			event->throttled_until = health->ticked + LATELY;
		health->lost_skipped += tick->events[i].skipped;
	}
}

void event_health_describe_pause(const struct health *health, json_object *out)
{
	if (health->paused_until)
		json_set_int(out, "paused_until", (health->paused_until + NS_PER_S - 1) / NS_PER_S);
	else
		json_set_null(out, "paused_until");
}

static void note_state(struct query *query, unsigned int index)
{
	const char *name = query->context->events->events[index].name;
	const struct health *health = &query->health;

	if (health->paused_until)
		query_note(
			query, "Sampling is paused until %s; `cachectl resume` ends that.",
			moment_format_zoned((health->paused_until + NS_PER_S - 1) / NS_PER_S).text);
	else if (health->events[index].state == EVENT_DEAD)
		query_note(query, DEAD, name);
	else if (health->events[index].state == EVENT_STARVED)
		query_note(query, "%s is starved: other programs hold the counters that it needs.",
			   name);
	else if (health->events[index].state == EVENT_WAITING)
		query_note(query, "%s has counted nothing yet, so it is not known to work here.",
			   name);
}

void event_health_describe(struct query *query, unsigned int index, json_object *out)
{
	static const char *const states[] = { [EVENT_COUNTING] = "counting",
					      [EVENT_WAITING] = "waiting",
					      [EVENT_DEAD] = "dead",
					      [EVENT_STARVED] = "starved" };
	const char *name = query->context->events->events[index].name;
	const struct health *health = &query->health;
	const struct event_health *event = &health->events[index];
	const struct coverage *coverage = &health->coverage[index];
	bool multiplexed = health->ticked < event->multiplexed_until;
	bool throttled = health->ticked < event->throttled_until;

	json_set_text(out, "state", health->paused_until ? "paused" : states[event->state]);
	json_set_double(out, "coverage",
			health->ticked ? (double)(coverage->covered - coverage->extrapolated) /
						 health->ticked
				       : 1);
	json_set_bool(out, "multiplexed", multiplexed);
	json_set_bool(out, "throttled", throttled);
	note_state(query, index);
	if (multiplexed)
		query_note(query,
			   "%s is multiplexed: it takes turns on a counter, and its values are "
			   "scaled up.",
			   name);
	if (throttled)
		query_note(
			query,
			"%s is throttled by kernel.perf_event_max_sample_rate, and its values are "
			"scaled up; lower --rate or lengthen its period.",
			name);
}

void event_health_qualify(struct query *query, const struct profile *profile, json_object *total)
{
	const struct event_list *events = query->context->events;
	const struct coverage *coverage = &profile->coverage;
	double share = 1 - (double)coverage->extrapolated / coverage->covered;

	json_set_double(total, "coverage", share); /* null if nothing is covered */
	if (share < COVERAGE_WORTH_A_NOTE)
		query_note(
			query,
			"%s was multiplexed or throttled: these values are scaled up from the %s "
			"that was counted.",
			profile->event.name, units_percent(share).text);
	if (profile->selection.recording || profile->selection.until < query->now - LATELY)
		return;
	for (unsigned int i = 0; i < events->count; i++)
		if (g_str_equal(events->events[i].name, profile->event.name))
			note_state(query, i);
}
