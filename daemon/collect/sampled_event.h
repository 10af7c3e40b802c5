/* One event of the plan on every CPU: its counters, their periods and its lost samples. */
#pragma once

#include "ipc/messages.h"
#include "perf/counter.h"
#include "sampler/sampling.h"

/* One CPU's earlier totals, from which its losses and its next period are worked out. */
struct cpu_history {
	struct event_totals at_tick;
	uint64_t interrupts_at_read;
	uint64_t interrupts_at_tuning;
	int64_t tuned_at;
	uint64_t ended_period; /* the one that the last retune replaced, or 0 */
	double throttling; /* in the last tick, as in struct usage */
};

struct sampled_event {
	const struct pmu_event *planned;
	unsigned int index; /* in the plan */
	struct sampling *sampling;
	const struct sampled_event *leader; /* of its group, or NULL */
	unsigned int rate; /* to aim for on each CPU */
	unsigned int rate_limit; /* the kernel's, which the owner keeps up to date */

	int cpu_count;
	struct counter *counters; /* by CPU */
	struct cpu_history *histories; /* by CPU */
	double scale; /* of the last tick, over all CPUs */
	double unseen; /* in-scope samples that BPF never saw, and no tick has yet reported */
	bool has_sampled; /* anything in scope, since a timer was last varied */
	uint64_t starved_for;
	struct liveness_watch liveness;
};

/* Opens nothing yet. The arguments must outlive `event`. */
void sampled_event_init(struct sampled_event *event, const struct pmu_event *planned,
			unsigned int index, struct sampling *sampling, unsigned int rate);
void sampled_event_clear(struct sampled_event *event);

/*
 * Opens and starts the counter on `cpu` if it is closed and that kind of core has the event.
 * `kind_is_known` is false for a CPU that was offline when the plan was made, and so is in none of
 * its lists. `span` is the time since the last tick, for which the counter should have been open.
 */
int sampled_event_open(struct sampled_event *event, int cpu, bool kind_is_known, uint64_t span);
void sampled_event_close(struct sampled_event *event, int cpu);

/* Reads every counter. Those that will never count again are marked `detached`. */
void sampled_event_read(struct sampled_event *event);
/*
 * Reports in `tick` all that has been read since the last one, and sets each counter's scale.
 * `busy` is the machine's CPU time in that `duration`, and matters only until the event has first
 * counted.
 */
void sampled_event_tick(struct sampled_event *event, uint64_t duration, uint64_t busy,
			struct event_tick *tick);
/* For the counts of the last tick that have this `cpu` in their key. */
double sampled_event_scale(const struct sampled_event *event, unsigned int cpu);

/* The busiest CPU's period, or a timer's mean one. 0 if the event is only counted. */
uint64_t sampled_event_period(const struct sampled_event *event);
bool sampled_event_follows_rate(const struct sampled_event *event);
/* Moves each CPU's period toward `rate` interrupts a second, unless it is fixed. */
void sampled_event_retune(struct sampled_event *event, unsigned int rate);

/* Whether it is a timer that has sampled anything, as of the last tick, at its present period. */
bool sampled_event_wants_varying(const struct sampled_event *event);
/* Picks a new random period. This restarts the timers, so call it at a random moment. */
void sampled_event_vary(struct sampled_event *event);
