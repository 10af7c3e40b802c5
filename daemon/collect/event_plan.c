#include "collect/event_plan.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "collect/event_probe.h"

#define AUTO_EVENTS "llc-miss,l1i-miss,cpu-clock,mem-wait"

static int add_event(struct event_plan *plan, const struct pmu_host *host, const char *spec,
		     struct error *error)
{
	struct event_list *list = &plan->list;
	struct pmu_event event;
	int result = pmu_resolve(host, spec, &event, error);

	if (result == 0)
		result = event_probe(&event, event_probe_open, error);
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
	log_line("left out: %s", reason->text);
}

static int give_mem_wait_a_clock(struct event_plan *plan, const struct pmu_host *host,
				 struct error *error)
{
	struct event_list *list = &plan->list;
	uint64_t period = plan->events[list->mem_wait].fixed_period;
	struct pmu_event *clock;

	if (list->clock == NO_EVENT) {
		int result = add_event(plan, host, "cpu-clock", error);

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

static int add_events(struct event_plan *plan, const struct pmu_host *host, const char *setting,
		      bool optional, struct error *error)
{
	g_auto(GStrv) specs = pmu_split_list(setting);

	for (char **spec = specs; *spec; spec++) {
		int result = g_ascii_strcasecmp(*spec, "auto") == 0
				     ? add_events(plan, host, AUTO_EVENTS, true, error)
				     : add_event(plan, host, *spec, error);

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

static int add_activity(struct event_plan *plan, const struct pmu_host *host, struct error *error)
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
		int result = pmu_resolve_counter(host, names[i][0], event, error);

		event->first_period = 0;
		result = result ?: event_probe(event, event_probe_open, error);
		if (result < 0)
			return result;
		g_strlcpy(event->event.name, names[i][1], sizeof(event->event.name));
		list->events[list->count + i] = event->event;
	}
	list->count += G_N_ELEMENTS(names);
	list->counts_activity = true;
	return 0;
}

int event_plan_make(struct event_plan *plan, const char *setting, struct error *error)
{
	struct pmu_host *host = pmu_host_create("/");
	int result;

	*plan = (struct event_plan){ .list = { .clock = NO_EVENT, .mem_wait = NO_EVENT } };
	result = add_events(plan, host, setting, false, error);
	if (result == 0 && !plan->list.count)
		result = error_set(error, EINVAL, "there is no event to sample: try --events auto");
	if (result == 0 && plan->list.mem_wait != NO_EVENT)
		result = give_mem_wait_a_clock(plan, host, error);
	if (result == 0 && pmu_host_has_counters(host) && wants_activity(plan, setting) &&
	    add_activity(plan, host, error) < 0)
		leave_out(&plan->list, COUNTED_INSTRUCTIONS, error);
	pmu_host_destroy(host);
	return result;
}
