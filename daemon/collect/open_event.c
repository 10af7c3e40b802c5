#include "collect/open_event.h"

#include <errno.h>

#include "base/clock.h"
#include "collect/activity.h"
#include "collect/cpu_list.h"
#include "collect/tuning.h"

/* Multiplexing gives each event a turn many times a second. */
#define STARVED_AFTER (NS_PER_S / 2)

#define FOR_EACH_COUNTER(counter, event)                  \
	for (struct counter *counter = (event)->counters; \
	     counter < (event)->counters + (event)->cpu_count; counter++)

static bool is_tuned(const struct pmu_event *event)
{
	return !event->fixed_period && !event_is_counted(&event->event) &&
	       (event->kind == PMU_COUNTER || event->kind == PMU_SOFTWARE);
}

static uint64_t first_period(const struct pmu_event *event, unsigned int rate)
{
	if (event_is_counted(&event->event))
		return 0;
	if (event->fixed_period)
		return event->fixed_period;
	return is_tuned(event) ? event->first_period : (uint64_t)NS_PER_S / rate;
}

static uint8_t flags_of(const struct pmu_event *event)
{
	uint8_t flags = event->kind == PMU_COUNTER ? EVENT_OF_HARDWARE : 0;

	if (is_tuned(event))
		flags |= EVENT_TUNED | (event->kind == PMU_SOFTWARE ? EVENT_WEIGHED_BY_COUNT : 0);
	return flags;
}

void open_event_init(struct open_event *event, const struct pmu_event *planned, unsigned int index,
		     struct sampling *sampling, unsigned int rate)
{
	int cpus = planned->kind == PMU_MEM_WAIT ? 0 : sampling_cpu_count(sampling);

	*event = (struct open_event){
		.planned = planned,
		.index = index,
		.sampling = sampling,
		.period = first_period(planned, rate),
		.cpu_count = cpus,
		.counters = g_new(struct counter, cpus),
		.at_tick = g_new0(struct event_totals, cpus),
		.interrupts_at_tuning = g_new0(uint64_t, cpus),
		.tuned_at = clock_monotonic(),
		.throttle_factor = 1,
		.signs.counted = planned->kind != PMU_COUNTER,
	};
	for (int cpu = 0; cpu < cpus; cpu++)
		event->counters[cpu] = COUNTER_CLOSED(cpu);
	sampling_control(sampling)->event_flags[index] = flags_of(planned);
	sampling_control(sampling)->ibs_filters[index] = planned->variants[0].ibs_filter;
}

void open_event_clear(struct open_event *event)
{
	FOR_EACH_COUNTER(counter, event)
		counter_close(counter);
	g_free(event->counters);
	g_free(event->at_tick);
	g_free(event->interrupts_at_tuning);
}

/* 1 if this kind of core does not have the event. */
static int open_variant(struct open_event *event, struct counter *counter, bool kind_is_known)
{
	int leader = event->leader ? event->leader->counters[counter->cpu].fd : -1;

	for (unsigned int i = 0; i < event->planned->variant_count; i++) {
		const struct pmu_variant *variant = &event->planned->variants[i];

		if (cpu_list_has(variant->cpus, counter->cpu))
			return counter_open(counter, variant, event->period, leader);
		/* The kernel refuses a PMU's event on another PMU's cores. */
		if (!kind_is_known && counter_open(counter, variant, event->period, leader) == 0)
			return 0;
	}
	return 1;
}

static int connect_to_bpf(struct open_event *event, struct counter *counter)
{
	if (!event->period)
		return activity_lend_counter(sampling_skeleton(event->sampling), event->index,
					     counter->cpu, counter->fd);
	counter->link = sampling_attach(event->sampling, counter->fd, event->index);
	return counter->link < 0 ? -errno : 0;
}

int open_event_open(struct open_event *event, int cpu, bool kind_is_known, uint64_t span)
{
	struct counter *counter;
	int result;

	if (cpu >= event->cpu_count || event->counters[cpu].fd >= 0)
		return 0;
	counter = &event->counters[cpu];
	result = open_variant(event, counter, kind_is_known);
	if (result > 0)
		return 0;
	usage_add_gap(&counter->usage, span);
	result = result ?: connect_to_bpf(event, counter);
	if (result < 0)
		counter_close(counter);
	else
		counter_enable(counter);
	return result;
}

void open_event_close(struct open_event *event, int cpu)
{
	if (cpu >= event->cpu_count || event->counters[cpu].fd < 0)
		return;
	if (!event->period)
		activity_lend_counter(sampling_skeleton(event->sampling), event->index, cpu, -1);
	counter_close(&event->counters[cpu]);
}

/*
 * Only a hardware count is reconciled. The clock's goes on while a hypervisor has the CPU, and the
 * kernel's other events do not happen in the places where it skips BPF.
 */
static uint64_t period_to_reconcile(const struct open_event *event)
{
	return event->planned->kind == PMU_COUNTER ? event->period : 0;
}

void open_event_read(struct open_event *event)
{
	const struct event_totals *totals;

	if (!event->cpu_count)
		return;
	FOR_EACH_COUNTER(counter, event)
		if (counter->fd >= 0)
			counter_read(counter, event->period, event->rate_limit);
	totals = sampling_totals(event->sampling, event->index);
	FOR_EACH_COUNTER(counter, event) {
		counter->reading.sampled = totals[counter->cpu].periods;
		ledger_advance(&counter->ledger, &counter->reading, period_to_reconcile(event),
			       &counter->usage);
	}
}

/* Nothing tells whose samples were dropped, so they are taken to be like the CPU's others. */
static double share_in_scope(const struct event_totals *now, const struct event_totals *before)
{
	uint64_t seen = now->interrupts - before->interrupts + now->filtered - before->filtered;

	return seen ? (double)(now->samples - before->samples) / seen : 1;
}

static enum event_state judge(struct open_event *event, const struct usage *usage,
			      uint64_t duration, uint64_t busy)
{
	enum vitality vitality = vital_signs_update(&event->signs, usage, busy);

	event->starved_for = usage->enabled && !usage->running ? event->starved_for + duration : 0;
	if (event->starved_for >= STARVED_AFTER)
		return EVENT_STARVED;
	if (vitality == VITALITY_ALIVE)
		return EVENT_COUNTING;
	return vitality == VITALITY_DEAD ? EVENT_DEAD : EVENT_WAITING;
}

void open_event_tick(struct open_event *event, uint64_t duration, uint64_t busy,
		     struct event_tick *tick)
{
	const struct event_totals *totals = sampling_totals(event->sampling, event->index);
	struct usage sum = { 0 };
	uint64_t unseen;

	FOR_EACH_COUNTER(counter, event) {
		struct event_totals *before = &event->at_tick[counter->cpu];
		struct usage *usage = &counter->usage;

		event->unseen += usage->lost * share_in_scope(&totals[counter->cpu], before);
		tick->lost += totals[counter->cpu].lost - before->lost;
		*before = totals[counter->cpu];
		counter->scale = usage_scale(usage);
		tick->multiplexed |= usage->running + usage->starved < usage->enabled;
		usage_add(&sum, usage);
		*usage = (struct usage){ 0 };
	}
	event->scale = usage_scale(&sum);
	event->throttle_factor = 1 + sum.throttling;
	unseen = event->unseen;
	event->unseen -= unseen;
	tick->skipped = unseen;
	tick->throttled = sum.throttling > 0;
	tick->state = judge(event, &sum, duration, busy);
	/* Silence from an event that has never counted is no data, rather than zero. */
	tick->covered = event->signs.counted ? duration * usage_watched(&sum) : 0;
	tick->made_up = tick->covered * (1 - 1 / event->scale);
}

double open_event_scale(const struct open_event *event, unsigned int cpu)
{
	if (flags_of(event->planned) & EVENT_OF_HARDWARE && cpu < (unsigned int)event->cpu_count)
		return event->counters[cpu].scale;
	return event->scale;
}

bool open_event_is_unproven(const struct open_event *event)
{
	return !event->signs.counted;
}

static void set_period(struct open_event *event, uint64_t period)
{
	FOR_EACH_COUNTER(counter, event)
		if (counter->fd >= 0)
			counter_set_period(counter, period);
	if (period_to_reconcile(event)) {
		open_event_read(event);
		FOR_EACH_COUNTER(counter, event)
			ledger_restart_period(&counter->ledger);
	}
	event->period = period;
}

/* The kernel would go on weighing a clock's samples by the period that it was opened with. */
static void reopen_with_period(struct open_event *event, uint64_t period)
{
	open_event_read(event);
	event->period = period;
	FOR_EACH_COUNTER(counter, event) {
		if (counter->fd < 0)
			continue;
		counter_close(counter);
		open_event_open(event, counter->cpu, true, 0); /* or else the next tick does */
	}
}

static uint64_t tuned_period(struct open_event *event, unsigned int rate)
{
	const struct event_totals *totals = sampling_totals(event->sampling, event->index);
	int64_t now = clock_monotonic(), elapsed = now - event->tuned_at;
	uint64_t busiest = 0;

	for (int cpu = 0; cpu < event->cpu_count; cpu++) {
		busiest = MAX(busiest, totals[cpu].interrupts - event->interrupts_at_tuning[cpu]);
		event->interrupts_at_tuning[cpu] = totals[cpu].interrupts;
	}
	event->tuned_at = now;
	return tuning_next_period(event->planned, event->period, busiest * event->throttle_factor,
				  elapsed, rate);
}

void open_event_retune(struct open_event *event, unsigned int rate, bool may_shorten)
{
	uint64_t period = is_tuned(event->planned) ? tuned_period(event, rate)
						   : first_period(event->planned, rate);

	if (period == event->period || (period < event->period && !may_shorten))
		return;
	if (event->planned->kind == PMU_CLOCK)
		reopen_with_period(event, period);
	else
		set_period(event, period);
}
