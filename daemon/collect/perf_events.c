#include "collect/perf_events.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "collect/cpu_list.h"
#include "collect/tuning.h"

struct counter {
	int cpu;
	int fd;
	int link;
	uint64_t interrupts; /* at the last retune */
};

struct open_event {
	const struct pmu_event *planned;
	GArray *counters;
	uint64_t period;
	uint64_t lost; /* at the last tick */
	int64_t tuned_at;
};

struct perf_events {
	struct sampling *sampling;
	unsigned int rate;
	unsigned int count;
	struct open_event events[MAX_EVENTS];
};

static bool is_tuned(const struct pmu_event *event)
{
	return !event->fixed_period && (event->kind == PMU_COUNTER || event->kind == PMU_SOFTWARE);
}

static uint64_t first_period(const struct pmu_event *event, unsigned int rate)
{
	if (event->fixed_period)
		return event->fixed_period;
	return is_tuned(event) ? event->first_period : (uint64_t)NS_PER_S / rate;
}

static int open_on_cpu(const struct pmu_event *event, const struct pmu_variant *variant, int cpu,
		       uint64_t period, struct error *error)
{
	struct perf_event_attr attr = variant->attr;
	int fd;

	attr.sample_period = period;
	attr.disabled = 1;
	fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd >= 0)
		return fd;
	if (errno == EACCES || errno == EPERM)
		return error_set(
			error, EPERM,
			"not permitted to open %s: run as root, with CAP_PERFMON and CAP_SYS_ADMIN",
			event->event.name);
	if (errno == ENOENT || errno == EINVAL || errno == EOPNOTSUPP || errno == ENODEV)
		return error_set(error, EOPNOTSUPP,
				 "this host cannot sample %s (%s): see `cachectl events`",
				 event->event.name, strerror(errno));
	return error_from_errno(error, "cannot open %s on CPU %d", event->event.name, cpu);
}

int perf_event_try(struct pmu_event *event, struct error *error)
{
	for (unsigned int i = 0; i < event->variant_count; i++) {
		g_autoptr(GArray) cpus = cpu_list_online(event->variants[i].cpus);
		AUTO_FD int fd = -1;

		if (!cpus->len)
			continue;
		fd = open_on_cpu(event, &event->variants[i], g_array_index(cpus, int, 0),
				 first_period(event, 1), error);
		if (fd < 0)
			return fd;
	}
	return 0;
}

static void counter_clear(void *element)
{
	struct counter *counter = element;

	fd_close(&counter->link);
	fd_close(&counter->fd);
}

static int open_variant(struct perf_events *events, unsigned int index,
			const struct pmu_variant *variant, struct error *error)
{
	struct open_event *event = &events->events[index];
	g_autoptr(GArray) cpus = cpu_list_online(variant->cpus);

	for (guint i = 0; i < cpus->len; i++) {
		struct counter counter = { .cpu = g_array_index(cpus, int, i) };

		counter.fd =
			open_on_cpu(event->planned, variant, counter.cpu, event->period, error);
		if (counter.fd < 0)
			return counter.fd;
		counter.link = sampling_attach(events->sampling, counter.fd, index);
		g_array_append_val(event->counters, counter);
		if (counter.link < 0)
			return error_from_errno(error, "cannot attach BPF to %s",
						event->planned->event.name);
	}
	return 0;
}

static int open_event(struct perf_events *events, unsigned int index,
		      const struct pmu_event *planned, struct error *error)
{
	struct open_event *event = &events->events[index];
	int result = 0;

	event->planned = planned;
	event->period = first_period(planned, events->rate);
	event->tuned_at = clock_monotonic();
	event->counters = g_array_new(FALSE, FALSE, sizeof(struct counter));
	g_array_set_clear_func(event->counters, counter_clear);
	if (planned->kind == PMU_MEM_WAIT)
		return 0;
	if (is_tuned(planned))
		sampling_control(events->sampling)->event_flags[index] =
			EVENT_TUNED | (planned->kind == PMU_SOFTWARE ? EVENT_WEIGHED_BY_COUNT : 0);
	for (unsigned int i = 0; i < planned->variant_count && result == 0; i++)
		result = open_variant(events, index, &planned->variants[i], error);
	return result;
}

static void tell_counters(struct open_event *event, unsigned long request, void *argument)
{
	for (guint i = 0; i < event->counters->len; i++)
		ioctl(g_array_index(event->counters, struct counter, i).fd, request, argument);
}

int perf_events_create(struct perf_events **created, const struct event_plan *plan,
		       struct sampling *sampling, unsigned int rate, struct error *error)
{
	struct perf_events *events = g_new0(struct perf_events, 1);

	events->sampling = sampling;
	events->rate = rate;
	sampling_control(sampling)->burst = 2 * rate + 16;
	while (events->count < plan->list.count) {
		unsigned int index = events->count++;
		int result = open_event(events, index, &plan->events[index], error);

		if (result < 0) {
			perf_events_destroy(events);
			return result;
		}
	}
	for (unsigned int i = 0; i < events->count; i++)
		tell_counters(&events->events[i], PERF_EVENT_IOC_ENABLE, NULL);
	*created = events;
	return 0;
}

void perf_events_destroy(struct perf_events *events)
{
	for (unsigned int i = 0; i < events->count; i++)
		g_array_unref(events->events[i].counters);
	g_free(events);
}

uint64_t perf_events_period(const struct perf_events *events, unsigned int index)
{
	return events->events[index].period;
}

void perf_events_stop(struct perf_events *events)
{
	for (unsigned int i = 0; i < events->count; i++)
		tell_counters(&events->events[i], PERF_EVENT_IOC_DISABLE, NULL);
}

static void retune(struct perf_events *events, struct open_event *event,
		   const struct event_totals *totals, bool may_shorten)
{
	int64_t now = clock_monotonic();
	uint64_t busiest = 0, period;

	for (guint i = 0; i < event->counters->len; i++) {
		struct counter *counter = &g_array_index(event->counters, struct counter, i);

		busiest = MAX(busiest, totals[counter->cpu].interrupts - counter->interrupts);
		counter->interrupts = totals[counter->cpu].interrupts;
	}
	period = tuning_next_period(event->planned, event->period, busiest, now - event->tuned_at,
				    events->rate);
	event->tuned_at = now;
	if (period > event->period || (period < event->period && may_shorten)) {
		event->period = period;
		tell_counters(event, PERF_EVENT_IOC_PERIOD, &period);
	}
}

void perf_events_calm(struct perf_events *events)
{
	for (unsigned int i = 0; i < events->count; i++)
		if (is_tuned(events->events[i].planned))
			retune(events, &events->events[i], sampling_totals(events->sampling, i),
			       false);
	sampling_control(events->sampling)->tuning++;
}

void perf_events_tick(struct perf_events *events, struct tick_message *tick)
{
	for (unsigned int i = 0; i < events->count; i++) {
		struct open_event *event = &events->events[i];
		const struct event_totals *totals;
		uint64_t lost = 0;

		if (!event->counters->len)
			continue;
		totals = sampling_totals(events->sampling, i);
		for (guint at = 0; at < event->counters->len; at++)
			lost += totals[g_array_index(event->counters, struct counter, at).cpu].lost;
		if (is_tuned(event->planned))
			retune(events, event, totals, true);
		tick->events[i].period = event->period;
		tick->events[i].lost = lost - event->lost;
		event->lost = lost;
	}
	sampling_control(events->sampling)->tuning++;
}
