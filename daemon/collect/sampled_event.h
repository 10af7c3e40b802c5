/* One event of the plan on every CPU: its counters, their periods and what became of its samples.
 */
#pragma once

#include "ipc/messages.h"
#include "perf/counter.h"
#include "sampler/sampling.h"

/* What an event's period on one CPU is judged by. */
struct cpu_history {
	struct event_totals at_tick;
	uint64_t interrupts_at_read;
	uint64_t interrupts_at_tuning;
	int64_t tuned_at;
	uint64_t ended_period; /* by the last retune; 0 if that left it alone */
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
	double unseen; /* samples in scope that BPF never saw, and that no tick has told of */
	bool has_sampled; /* anything in scope, since a timer was last varied */
	uint64_t starved_for;
	struct vital_signs signs;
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
 * Tells of all that has been read since the last tick, and sets each counter's scale. `busy` is the
 * machine's CPU time in that `duration`, and matters only while the event is unproven.
 */
void sampled_event_tick(struct sampled_event *event, uint64_t duration, uint64_t busy,
			struct event_tick *tick);
/* For the counts of the last tick that have this `cpu` in their key. */
double sampled_event_scale(const struct sampled_event *event, unsigned int cpu);
bool sampled_event_is_unproven(const struct sampled_event *event);

/* The busiest CPU's, or the one that timers vary about. 0 if it is only counted. */
uint64_t sampled_event_period(const struct sampled_event *event);
/* Moves each CPU's period toward `rate` interrupts a second, unless it is fixed. */
void sampled_event_retune(struct sampled_event *event, unsigned int rate);

/* Whether it is a timer that has sampled anything, as of the last tick, at its present period. */
bool sampled_event_wants_varying(const struct sampled_event *event);
/* Draws that period again. The timers restart, so call it at no regular moment. */
void sampled_event_vary(struct sampled_event *event);
