#include "collect/cpu_budget.h"

#include <math.h>

#include "common/clock.h"

#define COUNT_CPUS_EVERY (60 * NS_PER_S)
/* In the shares that `status` shows, a second's weight falls by e in this time. */
#define RECENT_SECONDS 10.0

void cpu_budget_init(struct cpu_budget *budget, struct sampling *sampling,
		     struct perf_events *events, struct problems *problems, pid_t server)
{
	*budget = (struct cpu_budget){
		.sampling = sampling, .events = events, .problems = problems, .server = server
	};
}

static void tell(const struct cpu_budget *budget)
{
	const struct governor *governor = &budget->governor;
	unsigned int one_in = governor_stacks_one_in(governor), rate = governor_rate(governor);
	g_autoptr(GString) text = g_string_new(NULL);

	if (!governor->steps && !governor->is_stuck) {
		problems_clear(budget->problems, PROBLEM_OVER_MAX_CPU, "",
			       "sampling is no longer thinned for --max-cpu");
		return;
	}
	if (governor->steps)
		g_string_append(text, ", so it is thinned:");
	if (one_in > 1)
		g_string_append_printf(text, " 1 sample in %u has a call stack", one_in);
	if (rate < governor->setup.rate)
		g_string_append_printf(text, "%s the rate is %u Hz in place of %u",
				       one_in > 1 ? ", and" : "", rate, governor->setup.rate);
	if (governor->is_stuck)
		g_string_append_printf(text, ". It is still over, and can be thinned no further%s",
				       perf_events_any_is_fixed(budget->events)
					       ? ": a fixed /period=N/ is never changed"
					       : "");
	problems_raise(budget->problems, PROBLEM_OVER_MAX_CPU, "", 0,
		       "Sampling went over --max-cpu, %g%% of the host's CPUs%s. Raise --max-cpu, "
		       "or sample fewer --events or at a lower --rate.",
		       governor->setup.limit * 100, text->str);
}

static void apply(const struct cpu_budget *budget)
{
	budget->sampling->control->stacks_one_in = governor_stacks_one_in(&budget->governor);
	perf_events_set_rate(budget->events, governor_rate(&budget->governor));
	tell(budget);
}

void cpu_budget_configure(struct cpu_budget *budget, const struct config *config)
{
	const struct governor_setup *old = &budget->governor.setup;
	const struct governor_setup setup = {
		.limit = config->max_cpu / 100,
		.rate = config->rate,
		.has_stacks = budget->sampling->has_stacks,
		.follows_rate = perf_events_any_follows_rate(budget->events),
		.interval = (double)config->interval / NS_PER_S,
	};

	if (setup.limit == old->limit && setup.rate == old->rate)
		return;
	governor_init(&budget->governor, &setup);
	apply(budget);
}

void cpu_budget_charge(struct cpu_budget *budget, int64_t began)
{
	budget->daemon_time += clock_thread() - began;
}

/* By the kernel's account; 0 if the process has gone. */
static int64_t process_time(pid_t process)
{
	struct timespec time;
	clockid_t clock;

	return clock_getcpuclockid(process, &clock) || clock_gettime(clock, &time) ? 0
										   : clock_ns(time);
}

bool cpu_budget_take_cost(struct cpu_budget *budget, const struct packet *message)
{
	const struct cost_message *cost = (const void *)message->data;
	int64_t used, believed;

	if (message->size != sizeof(*cost))
		return false;
	used = process_time(budget->server);
	believed = MAX(MIN(cost->cpu_time, used), budget->server_time);
	budget->daemon_time += believed - budget->server_time;
	budget->server_time = believed;
	budget->is_mixed |= cost->is_mixed != 0;
	return true;
}

static double host_time(struct cpu_budget *budget)
{
	int64_t now = clock_monotonic();

	if (!budget->online_cpus || now - budget->cpus_counted_at > COUNT_CPUS_EVERY) {
		long online = sysconf(_SC_NPROCESSORS_ONLN);

		budget->online_cpus = MAX(online, 1);
		budget->cpus_counted_at = now;
	}
	return (double)budget->duration * budget->online_cpus;
}

/* What sampling cost before a step is no part of what it costs now. */
static void add_to_recent(struct cpu_budget *budget, double share, double bpf_share, double seconds)
{
	double kept = budget->has_moved ? 0 : exp(-seconds / RECENT_SECONDS);

	budget->share = budget->share * kept + share * seconds;
	budget->bpf_share = budget->bpf_share * kept + bpf_share * seconds;
	budget->weight = budget->weight * kept + seconds;
}

static void update(struct cpu_budget *budget)
{
	struct governor *governor = &budget->governor;
	const struct governor before = *governor;
	int64_t bpf_time = perf_events_bpf_time(budget->events);
	double seconds = (double)budget->duration / NS_PER_S, host = host_time(budget);
	const struct sampling_cost cost = { (bpf_time - budget->bpf_time) / host,
					    budget->daemon_time / host, budget->is_mixed };

	add_to_recent(budget, sampling_cost_share(&cost), cost.bpf, seconds);
	governor_update(governor, &cost, seconds);
	budget->has_moved = governor->steps != before.steps;
	if (budget->has_moved || governor->is_stuck != before.is_stuck)
		apply(budget);
	budget->bpf_time = bpf_time;
	budget->duration = budget->daemon_time = 0;
	budget->is_mixed = false;
}

void cpu_budget_tick(struct cpu_budget *budget, struct tick_message *tick)
{
	unsigned int stacks_were_one_in = governor_stacks_one_in(&budget->governor);

	budget->duration += tick->duration;
	budget->is_mixed |= budget->sampling->saw_recording;
	budget->sampling->saw_recording = false;
	if (!tick->flags && budget->duration > 0)
		update(budget);
	tick->budget = (struct budget_tick){
		.limit = budget->governor.setup.limit,
		.share = budget->weight ? budget->share / budget->weight : 0,
		.bpf_share = budget->weight ? budget->bpf_share / budget->weight : 0,
		.bpf_time = budget->bpf_time,
		.rate = governor_rate(&budget->governor),
		.stacks_one_in = governor_stacks_one_in(&budget->governor),
		.stacks_were_one_in = stacks_were_one_in,
	};
}
