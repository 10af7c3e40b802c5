#include "collect/event_plan.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/spelling.h"
#include "collect/event_probe.h"

#define AUTO_EVENTS "llc-miss,l1i-miss,cpu-clock,mem-wait"

struct planner {
	const struct pmu_host *host;
	variant_trial trial;
};

static int add_event(struct event_plan *plan, const struct planner *planner, const char *spec,
		     struct error *error)
{
	struct event_list *list = &plan->list;
	struct pmu_event event;
	int result = pmu_resolve(planner->host, spec, &event, error);

	if (result == 0)
		result = event_probe(&event, planner->trial, error);
	if (result < 0)
		return result;
	for (unsigned int i = 0; i < list->count; i++)
		if (g_str_equal(list->events[i].name, event.event.name))
			return error_set(error, EINVAL, "the event %s is listed twice",
					 event.event.name);
	if (list->count == MAX_EVENTS)
		return error_set(error, E2BIG, "too many events: at most %d can be sampled",
				 MAX_EVENTS);
	if (event.kind == PMU_CLOCK && list->clock == NO_EVENT)
		list->clock = list->count;
	if (event.kind == PMU_MEM_WAIT)
		list->mem_wait = list->count;
	plan->events[list->count] = event;
	list->events[list->count++] = event.event;
	return 0;
}

static void leave_out(struct event_list *list, const char *name, const struct error *reason)
{
	struct left_out_event *left_out = &list->left_out[list->left_out_count++];

	g_strlcpy(left_out->name, name, sizeof(left_out->name));
	left_out->reason = *reason;
}

static int give_mem_wait_a_clock(struct event_plan *plan, const struct planner *planner,
				 struct error *error)
{
	struct event_list *list = &plan->list;
	uint64_t period = plan->events[list->mem_wait].fixed_period;
	struct pmu_event *clock;

	if (list->clock == NO_EVENT) {
		int result = add_event(plan, planner, "cpu-clock", error);

		if (result < 0)
			return result;
		list->clock_is_hidden = true;
	}
	clock = &plan->events[list->clock];
	if (period && clock->fixed_period && period != clock->fixed_period)
		return error_set(
			error, EINVAL,
			"mem-wait and cpu-clock share one interrupt: give them one period");
	if (period)
		clock->fixed_period = period;
	return 0;
}

static int add_events(struct event_plan *plan, const struct planner *planner, const char *setting,
		      bool optional, struct error *error)
{
	g_auto(GStrv) specs = pmu_split_list(setting);

	for (char **spec = specs; *spec; spec++) {
		int result = g_ascii_strcasecmp(*spec, "auto") == 0
				     ? add_events(plan, planner, AUTO_EVENTS, true, error)
				     : add_event(plan, planner, *spec, error);

		if (result == -EOPNOTSUPP && optional)
			leave_out(&plan->list, *spec, error);
		else if (result < 0)
			return result;
	}
	return 0;
}

/* A list of software events leaves the counters alone. */
static bool wants_activity(const struct event_plan *plan, const char *setting)
{
	for (unsigned int i = 0; i < plan->list.count; i++)
		if (plan->events[i].kind == PMU_COUNTER)
			return true;
	return g_ascii_strcasecmp(setting, "auto") == 0;
}

static int add_activity(struct event_plan *plan, const struct planner *planner, struct error *error)
{
	static const char *const names[][2] = { { "cycles", COUNTED_CYCLES },
						{ "instructions", COUNTED_INSTRUCTIONS } };
	struct event_list *list = &plan->list;

	if (list->count + G_N_ELEMENTS(names) > MAX_EVENTS)
		return error_set(
			error, E2BIG,
			"instructions and cycles are counted only beside %zu events or fewer",
			MAX_EVENTS - G_N_ELEMENTS(names));
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		struct pmu_event *event = &plan->events[list->count + i];
		int result = pmu_resolve_counter(planner->host, names[i][0], event, error);

		event->first_period = 0;
		result = result ?: event_probe(event, planner->trial, error);
		if (result < 0)
			return result;
		g_strlcpy(event->event.name, names[i][1], sizeof(event->event.name));
		list->events[list->count + i] = event->event;
	}
	list->count += G_N_ELEMENTS(names);
	list->counts_activity = true;
	return 0;
}

static int make(struct event_plan *plan, const char *setting, variant_trial trial,
		struct error *error)
{
	AUTO(pmu_host) *host = pmu_host_create("/");
	const struct planner *planner = &(struct planner){ host, trial };
	int result;

	*plan = (struct event_plan){ .list = { .clock = NO_EVENT, .mem_wait = NO_EVENT } };
	result = add_events(plan, planner, setting, false, error);
	if (result == 0 && !plan->list.count)
		result = error_set(error, EINVAL, "there is no event to sample: try --events auto");
	if (result == 0 && plan->list.mem_wait != NO_EVENT)
		result = give_mem_wait_a_clock(plan, planner, error);
	if (result == 0 && pmu_host_has_counters(host) && wants_activity(plan, setting) &&
	    add_activity(plan, planner, error) < 0)
		leave_out(&plan->list, COUNTED_INSTRUCTIONS, error);
	return result;
}

int event_plan_make(struct event_plan *plan, const struct config *config, struct error *error)
{
	int result = make(plan, config->events, event_probe_open, error);

	for (unsigned int i = 0; result == 0 && i < plan->list.left_out_count; i++)
		log_line("left out: %s", plan->list.left_out[i].reason.text);
	return result;
}

static int assume_it_opens(const struct pmu_variant *variant G_GNUC_UNUSED,
			   uint64_t period G_GNUC_UNUSED)
{
	return 0;
}

int event_plan_check(const char *setting, struct error *error)
{
	g_autofree struct event_plan *plan = g_new(struct event_plan, 1);

	return make(plan, setting, assume_it_opens, error);
}

char *event_plan_respell(const char *setting)
{
	AUTO(pmu_host) *host = pmu_host_create("/");
	g_auto(GStrv) specs = pmu_split_list(setting);

	for (char **spec = specs; *spec; spec++) {
		struct pmu_event event;
		struct error ignored;
		const char *name =
			pmu_resolve(host, *spec, &event, &ignored) ? "auto" : event.event.name;

		/* Only the start of it: a period may follow the name. */
		for (char *at = *spec; *at && spelling_same_letter(*at, *name); at++)
			*at = *name++;
	}
	return g_strjoinv(",", specs);
}
