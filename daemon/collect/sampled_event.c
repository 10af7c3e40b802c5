#include "collect/sampled_event.h"

#include <errno.h>

#include "common/clock.h"
#include "perf/cpu_list.h"
#include "perf/tuning.h"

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

static bool is_varied(const struct pmu_event *event)
{
	return !event->fixed_period && event->kind == PMU_CLOCK;
}

static uint64_t first_period(const struct sampled_event *event)
{
	const struct pmu_event *planned = event->planned;

	if (event_is_counted(&planned->event))
		return 0;
	if (is_varied(planned))
		return tuning_timer_period(event->rate, g_random_double());
	return planned->fixed_period ?: planned->first_period;
}

static uint8_t flags_of(const struct pmu_event *event)
{
	uint8_t flags = event->kind == PMU_COUNTER ? EVENT_OF_HARDWARE : 0;

	for (unsigned int i = 0; flags && i < event->variant_count; i++)
		if (event->variants[i].attr.sample_type & PERF_SAMPLE_ADDR &&
		    event_is(&event->event, EVENT_ABOUT_DATA))
			flags |= EVENT_ADDRESSED;
	if (is_tuned(event))
		flags |= EVENT_TUNED | (event->kind == PMU_SOFTWARE ? EVENT_WEIGHED_BY_COUNT : 0);
	return flags | (is_varied(event) ? EVENT_VARIED : 0);
}

void sampled_event_init(struct sampled_event *event, const struct pmu_event *planned,
			unsigned int index, struct sampling *sampling, unsigned int rate)
{
	int cpus = planned->kind == PMU_ESTIMATE ? 0 : sampling->cpu_count;
	uint64_t period;

	*event = (struct sampled_event){
		.planned = planned,
		.index = index,
		.sampling = sampling,
		.rate = rate,
		.cpu_count = cpus,
		.counters = g_new(struct counter, cpus),
		.histories = g_new0(struct cpu_history, cpus),
		.liveness.counted = planned->kind != PMU_COUNTER,
	};
	period = first_period(event);
	for (int cpu = 0; cpu < cpus; cpu++) {
		event->counters[cpu] = COUNTER_CLOSED(cpu);
		event->counters[cpu].period = period;
	}
	sampling->control->event_flags[index] = flags_of(planned);
	sampling->control->ibs_filters[index] = planned->variants[0].ibs_filter;
}

void sampled_event_clear(struct sampled_event *event)
{
	FOR_EACH_COUNTER(counter, event)
		counter_close(counter);
	g_free(event->counters);
	g_free(event->histories);
}

/* 1 if this kind of core does not have the event. */
static int open_variant(struct sampled_event *event, struct counter *counter, bool kind_is_known)
{
	int leader = event->leader ? event->leader->counters[counter->cpu].fd : -1;

	for (unsigned int i = 0; i < event->planned->variant_count; i++) {
		const struct pmu_variant *variant = &event->planned->variants[i];

		if (cpu_list_has(variant->cpus, counter->cpu))
			return counter_open(counter, variant, counter->period, leader);
		/* The kernel refuses a PMU's event on another PMU's cores. */
		if (!kind_is_known && counter_open(counter, variant, counter->period, leader) == 0)
			return 0;
	}
	return 1;
}

static int connect_to_bpf(struct sampled_event *event, struct counter *counter)
{
	if (!counter->period)
		return sampling_set_activity_counter(event->sampling, event->index, counter->cpu,
						     counter->fd);
	counter->link = sampling_attach(event->sampling, false, counter->fd, event->index);
	return counter->link < 0 ? -errno : 0;
}

int sampled_event_open(struct sampled_event *event, int cpu, bool kind_is_known, uint64_t span)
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
	event->histories[cpu].tuned_at = clock_monotonic();
	event->histories[cpu].interrupts_at_tuning = event->histories[cpu].interrupts_at_read;
	return result;
}

void sampled_event_close(struct sampled_event *event, int cpu)
{
	if (cpu >= event->cpu_count || event->counters[cpu].fd < 0)
		return;
	if (!event->counters[cpu].period)
		sampling_set_activity_counter(event->sampling, event->index, cpu, -1);
	counter_close(&event->counters[cpu]);
}

/*
 * Only a hardware count is compared with its samples to find losses. A timer's count goes on while
 * a hypervisor has the CPU, and the kernel's other events do not happen where it skips BPF.
 */
static void account(const struct sampled_event *event, struct counter *counter,
		    const struct event_totals *totals, uint64_t period)
{
	counter->reading.sampled = totals[counter->cpu].periods;
	loss_account_advance(&counter->account, &counter->reading,
			     event->planned->kind == PMU_COUNTER ? period : 0, &counter->usage);
}

static void read_counter(const struct sampled_event *event, struct counter *counter, uint64_t fired)
{
	const struct counter *leader =
		event->leader ? &event->leader->counters[counter->cpu] : NULL;

	if (event->planned->kind == PMU_CLOCK)
		counter_read_timer(counter, fired, event->rate_limit);
	else if (leader && leader->fd >= 0 && event->liveness.counted)
		counter_follow(counter, leader);
	else
		counter_read(counter, event->rate_limit);
}

void sampled_event_read(struct sampled_event *event)
{
	const struct event_totals *totals;

	if (!event->cpu_count)
		return;
	totals = sampling_totals(event->sampling, event->index);
	FOR_EACH_COUNTER(counter, event) {
		uint64_t *before = &event->histories[counter->cpu].interrupts_at_read;

		if (counter->fd >= 0)
			read_counter(event, counter, totals[counter->cpu].interrupts - *before);
		*before = totals[counter->cpu].interrupts;
	}
	if (event->planned->kind == PMU_COUNTER) /* these must be read after the counts */
		totals = sampling_totals(event->sampling, event->index);
	FOR_EACH_COUNTER(counter, event)
		account(event, counter, totals, counter->period);
}

/* Dropped samples have no known owner, so assume that they are like the CPU's others. */
static double share_in_scope(const struct event_totals *now, const struct event_totals *before)
{
	uint64_t seen = now->interrupts - before->interrupts + now->filtered - before->filtered;

	return seen ? (double)(now->samples - before->samples) / seen : 1;
}

static enum event_state update_state(struct sampled_event *event, const struct usage *usage,
				     uint64_t duration, uint64_t busy)
{
	enum liveness liveness = liveness_update(&event->liveness, usage, busy);

	event->starved_for = usage->enabled && !usage->running ? event->starved_for + duration : 0;
	if (event->starved_for >= STARVED_AFTER)
		return EVENT_STARVED;
	if (liveness == LIVENESS_ALIVE)
		return EVENT_COUNTING;
	return liveness == LIVENESS_DEAD ? EVENT_DEAD : EVENT_WAITING;
}

void sampled_event_tick(struct sampled_event *event, uint64_t duration, uint64_t busy,
			struct event_tick *tick)
{
	const struct event_totals *totals = sampling_totals(event->sampling, event->index);
	struct usage sum = { 0 };
	uint64_t unseen;

	FOR_EACH_COUNTER(counter, event) {
		struct event_totals *before = &event->histories[counter->cpu].at_tick;
		struct usage *usage = &counter->usage;

		event->unseen += usage->lost * share_in_scope(&totals[counter->cpu], before);
		tick->lost += totals[counter->cpu].lost - before->lost;
		event->has_sampled |= totals[counter->cpu].samples != before->samples;
		*before = totals[counter->cpu];
		counter->scale = usage_scale(usage);
		event->histories[counter->cpu].throttling = usage->throttling;
		tick->multiplexed |= usage->running + usage->starved < usage->enabled;
		usage_add(&sum, usage);
		*usage = (struct usage){ 0 };
	}
	event->scale = usage_scale(&sum);
	unseen = event->unseen;
	event->unseen -= unseen;
	tick->skipped = unseen;
	tick->throttled = sum.throttling > 0;
	tick->state = update_state(event, &sum, duration, busy);
	/* An event that has never counted gives no data, rather than zero. */
	tick->covered = event->liveness.counted ? duration * usage_watched(&sum) : 0;
	tick->extrapolated = tick->covered * (1 - 1 / event->scale);
}

double sampled_event_scale(const struct sampled_event *event, unsigned int cpu)
{
	if (flags_of(event->planned) & EVENT_OF_HARDWARE && cpu < (unsigned int)event->cpu_count)
		return event->counters[cpu].scale;
	return event->scale;
}

uint64_t sampled_event_period(const struct sampled_event *event)
{
	uint64_t open = 0, any = 0;

	if (is_varied(event->planned))
		return NS_PER_S / event->rate;
	FOR_EACH_COUNTER(counter, event) {
		any = MAX(any, counter->period);
		open = MAX(open, counter->fd >= 0 ? counter->period : 0);
	}
	return open ?: any;
}

bool sampled_event_follows_rate(const struct sampled_event *event)
{
	return is_tuned(event->planned) || is_varied(event->planned);
}

/* Leaves the period that it replaces in `ended_period`. */
static bool retune_counter(struct sampled_event *event, struct counter *counter,
			   uint64_t interrupts)
{
	struct cpu_history *history = &event->histories[counter->cpu];
	uint64_t seen = interrupts - history->interrupts_at_tuning, period;
	int64_t elapsed = clock_monotonic() - history->tuned_at;

	history->ended_period = 0;
	if (counter->fd < 0 || !tuning_is_due(seen, elapsed, event->rate))
		return false;
	history->interrupts_at_tuning = interrupts;
	history->tuned_at += elapsed;
	period = tuning_next_period(event->planned, counter->period,
				    seen * (1 + history->throttling), elapsed, event->rate);
	if (period == counter->period)
		return false;
	history->ended_period = counter->period;
	counter_change_period(counter, period);
	if (event->planned->kind == PMU_COUNTER)
		counter_read(counter, event->rate_limit);
	return true;
}

/* Each CPU has its own period: a shared one would often change before a quiet CPU's next sample. */
static void retune_counters(struct sampled_event *event)
{
	const struct event_totals *totals = sampling_totals(event->sampling, event->index);
	bool changed = false;

	FOR_EACH_COUNTER(counter, event)
		changed |= retune_counter(event, counter, totals[counter->cpu].interrupts);
	if (!changed || event->planned->kind != PMU_COUNTER)
		return;
	totals = sampling_totals(event->sampling, event->index);
	FOR_EACH_COUNTER(counter, event) {
		uint64_t ended = event->histories[counter->cpu].ended_period;

		if (!ended)
			continue;
		account(event, counter, totals, ended);
		loss_account_restart_period(&counter->account);
	}
}

/* One period for all: a sample costs less when other CPUs have just run the same code. */
void sampled_event_vary(struct sampled_event *event)
{
	uint64_t period = first_period(event);

	if (!is_varied(event->planned))
		return;
	FOR_EACH_COUNTER(counter, event) {
		if (counter->fd >= 0)
			counter_change_period(counter, period);
		else
			counter->period = period;
	}
	event->sampling->control->retimings++;
	event->has_sampled = false;
}

bool sampled_event_wants_varying(const struct sampled_event *event)
{
	return is_varied(event->planned) && event->has_sampled;
}

void sampled_event_retune(struct sampled_event *event, unsigned int rate)
{
	bool is_new = rate != event->rate;

	event->rate = rate;
	if (is_tuned(event->planned))
		retune_counters(event);
	else if (is_new)
		sampled_event_vary(event);
}
