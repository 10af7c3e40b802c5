#include "query/health.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/moment.h"
#include "common/procfs.h"
#include "common/units.h"

#define LATELY (60 * NS_PER_S)
#define COVERAGE_WORTH_A_NOTE 0.95

#define DEAD                                                                                 \
	"%s is dead: it opened, but has counted nothing while the CPUs were busy. This CPU " \
	"or its hypervisor may lack it; see `cachectl events`."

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
	json_set_int_if(health->paused_until, out, "paused_until",
			(health->paused_until + NS_PER_S - 1) / NS_PER_S);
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
	if (event_is(&profile->event, EVENT_MEMORY_WAIT) && profile->to > query->health.started)
		event_note_untimed(query);
	if (profile->selection.recording || profile->selection.until < query->now - LATELY)
		return;
	for (unsigned int i = 0; i < events->count; i++)
		if (g_str_equal(events->events[i].name, profile->event.name))
			note_state(query, i);
}

void event_note_untimed(struct query *query)
{
	const char *why = query->context->events->why_untimed;

	if (*why)
		query_note(query,
			   "mem-wait is inferred here from how widely addresses spread, and has no "
			   "causes, because %s.",
			   why);
}

static const char *message_for(const struct caller *caller, const struct problem *problem)
{
	if (problem->kind == PROBLEM_RELOAD_FAILED && !may_see_settings(caller))
		return "The daemon could not reload its settings, and keeps the old ones. Its log "
		       "says why.";
	return problem->message.text;
}

void problem_notes_describe(struct query *query)
{
	const struct problems *problems = &query->health.problems;
	json_object *list = json_add_array(query->result, "problems");

	for (unsigned int i = 0; i < problems->count; i++) {
		const struct problem *problem = &problems->list[i];
		json_object *out = json_append_object(list);

		json_set_text(out, "kind", problem_kind_name(problem->kind));
		json_set_text(out, "subject", problem->subject[0] ? problem->subject : NULL);
		json_set_text(out, "message", message_for(&query->caller, problem));
	}
}

bool problem_notes_add(struct query *query, unsigned int effects)
{
	const struct problems *problems = &query->health.problems;
	bool noted = false;

	for (unsigned int i = 0; i < problems->count; i++) {
		if (effects == ALL_PROBLEMS || problems->list[i].effects & effects) {
			query_note(query, "%s", message_for(&query->caller, &problems->list[i]));
			noted = true;
		}
	}
	return noted;
}

/* The processes share their code, so only the largest set of file pages is counted. */
struct own_cost own_cost_measure(int proc, const struct health *health)
{
	uint64_t ticks = 0, private_kib = 0, shared_kib = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(health->pids); i++) {
		g_autofree char *stat = procfs_read(proc, "%d/stat", health->pids[i]);
		g_autofree char *status = procfs_read(proc, "%d/status", health->pids[i]);

		for (int field = PROCFS_STAT_USER_TIME; field <= PROCFS_STAT_CHILDREN_SYSTEM_TIME;
		     field++)
			ticks += procfs_stat_field(stat, field);
		private_kib += procfs_field(status, "RssAnon");
		shared_kib = MAX(shared_kib, procfs_field(status, "RssFile"));
	}
	return (struct own_cost){ (double)ticks / sysconf(_SC_CLK_TCK),
				  (private_kib + shared_kib) * 1024 + health->bpf_bytes };
}
