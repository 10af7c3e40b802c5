#include "collect/event_plan.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "collect/perf_events.h"

#define AUTO_EVENTS "llc-miss,l1i-miss,cpu-clock,mem-wait"

static int add_event(struct event_plan *plan, const struct pmu_host *host, const char *spec,
		     struct error *error)
{
	struct event_list *list = &plan->list;
	struct pmu_event event;
	int result = pmu_resolve(host, spec, &event, error);

	if (result == 0)
		result = perf_event_try(&event, error);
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
	pmu_host_destroy(host);
	return result;
}
