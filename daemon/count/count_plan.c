#include "count/count_plan.h"

#include <string.h>

#include "perf/counter_set.h"
#include "perf/event_probe.h"

#define USUAL_EVENTS                                              \
	"task-clock,context-switches,cpu-migrations,page-faults," \
	"cycles,instructions,llc-miss,l1i-miss"

#define COPY_TEXT(field, text) g_strlcpy((field), (text), sizeof(field))

static void describe_host(const struct pmu_host *host, struct counting_reply *reply)
{
	COPY_TEXT(reply->cpu, pmu_host_cpu(host));
	COPY_TEXT(reply->model, pmu_host_model(host) ?: "");
}

/* An error starts with the event's name, which its entry has already. */
static const char *reason(const struct counting_entry *entry, const struct error *error)
{
	g_autofree char *prefix = g_strconcat(entry->event.name, ": ", NULL);

	return error->text + (g_str_has_prefix(error->text, prefix) ? strlen(prefix) : 0);
}

void count_plan_leave_out(struct counting_entry *entry, const struct error *error)
{
	COPY_TEXT(entry->cannot_count, reason(entry, error));
}

static int check_length(GStrv names, struct error *error)
{
	if (!*names || g_strv_length(names) > COUNTING_MAX_EVENTS)
		return error_set(error, EINVAL, "name from 1 to %d events", COUNTING_MAX_EVENTS);
	return 0;
}

static int plan_events(struct count_plan *plan, const struct pmu_host *host, const char *list,
		       struct counting_reply *reply)
{
	g_auto(GStrv) names = pmu_split_list(*list ? list : USUAL_EVENTS);
	int result = check_length(names, &reply->error);

	plan->optional = !*list;
	for (char **name = names; !result && *name; name++) {
		struct pmu_event *event = &plan->events[reply->entry_count];
		struct counting_entry *entry = &reply->entries[reply->entry_count++];

		result = event_probe_resolve(&REAL_PROBER(host), *name, PMU_TO_COUNT, event,
					     &reply->error);
		entry->event = event->event;
		if (result && plan->optional) {
			COPY_TEXT(entry->event.name, *name);
			count_plan_leave_out(entry, &reply->error);
			event->variant_count = 0;
			result = 0;
		}
	}
	return result;
}

/* Whether the events open as one group on this thread. */
static int try_counting(const struct pmu_event *events, unsigned int count, struct error *error)
{
	g_autoptr(GArray) set = counter_set_create();
	int result = 0;

	for (unsigned int i = 0; !result && i < count; i++)
		result = counter_set_add_on_self(set, i, &events[i], i > 0, error);
	return result;
}

static bool group_opens(const struct topdown_plan *plan)
{
	return try_counting(plan->events, plan->group_size, &(struct error){ "" }) == 0;
}

static int plan_topdown(struct count_plan *plan, const struct pmu_host *host,
			struct counting_reply *reply)
{
	const struct topdown_plan *topdown = &plan->topdown;
	int result = topdown_plan(host, group_opens, &plan->topdown, &reply->error);

	if (result)
		return result;
	plan->group_size = topdown->group_size;
	reply->entry_count = topdown->event_count;
	for (unsigned int i = 0; i < topdown->event_count; i++) {
		plan->events[i] = topdown->events[i];
		reply->entries[i].event = topdown->events[i].event;
	}
	COPY_TEXT(reply->topdown.unit, topdown->unit);
	COPY_TEXT(reply->topdown.caveat, topdown->caveat ?: "");
	return 0;
}

int count_plan_make(struct count_plan *plan, const struct pmu_host *host,
		    const struct counting_request *request, struct count_rights rights,
		    struct counting_reply *reply)
{
	int result = request->job == COUNTING_TOPDOWN
			     ? plan_topdown(plan, host, reply)
			     : plan_events(plan, host, request->events, reply);

	describe_host(host, reply);
	for (unsigned int i = 0; result >= 0 && i < reply->entry_count; i++) {
		result = count_rights_apply(rights, &plan->events[i], &reply->error);
		reply->entries[i].user_only = result > 0;
	}
	return MIN(result, 0);
}

/* With `open`, the host is this machine, and the event is tried. */
static int survey_use(const struct pmu_host *host, const char *name, enum pmu_purpose purpose,
		      bool open, struct pmu_event *event, struct error *error)
{
	const struct prober prober = REAL_PROBER(host);
	int result;

	if (!open)
		return pmu_resolve_ranked(host, name, purpose, 0, event, error);
	result = event_probe_resolve(&prober, name, purpose, event, error);
	if (result == 0)
		result = purpose == PMU_TO_COUNT ? try_counting(event, 1, error)
						 : event_probe(event, prober.opens, error);
	return result ?: event_probe_liveness(&prober, event, error);
}

/* -EINVAL if `name` is no event at all. */
static int survey_event(const struct pmu_host *host, const char *name, bool open,
			struct counting_entry *entry, struct error *error)
{
	struct pmu_event sampled, counted;
	struct error count_error;
	int sampling = survey_use(host, name, PMU_TO_SAMPLE, open, &sampled, error), counting;

	if (sampling == -EINVAL)
		return sampling;
	counting = survey_use(host, name, PMU_TO_COUNT, open, &counted, &count_error);
	if (sampling && counting)
		COPY_TEXT(entry->event.name, name);
	else
		entry->event = sampling ? counted.event : sampled.event;
	if (sampling)
		COPY_TEXT(entry->cannot_sample, reason(entry, error));
	if (counting)
		count_plan_leave_out(entry, &count_error);
	else if (!g_str_equal(counted.event.native, entry->event.native))
		COPY_TEXT(entry->counted_as, counted.event.native);
	return 0;
}

int count_plan_survey(const struct pmu_host *host, const struct counting_request *request,
		      struct counting_reply *reply)
{
	AUTO(pmu_host) *model = NULL;
	g_auto(GStrv) names = NULL;
	int result;

	if (*request->cpu) {
		host = model = pmu_host_create_for_cpu(request->cpu, &reply->error);
		if (!model)
			return -EINVAL;
	}
	describe_host(host, reply);
	names = *request->events ? pmu_split_list(request->events) : pmu_list_names(host);
	result = check_length(names, &reply->error);
	for (char **name = names; !result && *name; name++)
		result = survey_event(host, *name, !model, &reply->entries[reply->entry_count++],
				      &reply->error);
	return result;
}
