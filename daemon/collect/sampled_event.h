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

struct open_event {
	const struct pmu_event *planned;
	unsigned int index; /* in the plan */
	struct sampling *sampling;
	const struct open_event *leader; /* of its group, or NULL */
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
void open_event_init(struct open_event *event, const struct pmu_event *planned, unsigned int index,
		     struct sampling *sampling, unsigned int rate);
void open_event_clear(struct open_event *event);

/*
 * Opens and starts the counter on `cpu` if it is closed and that kind of core has the event.
 * `kind_is_known` is false for a CPU that was offline when the plan was made, and so is in none of
 * its lists. `span` is the time since the last tick, for which the counter should have been open.
 */
int open_event_open(struct open_event *event, int cpu, bool kind_is_known, uint64_t span);
void open_event_close(struct open_event *event, int cpu);

/* Reads every counter. Those that will never count again are marked `detached`. */
void open_event_read(struct open_event *event);
/*
 * Tells of all that has been read since the last tick, and sets each counter's scale. `busy` is the
 * machine's CPU time in that `duration`, and matters only while the event is unproven.
 */
void open_event_tick(struct open_event *event, uint64_t duration, uint64_t busy,
		     struct event_tick *tick);
/* For the counts of the last tick that have this `cpu` in their key. */
double open_event_scale(const struct open_event *event, unsigned int cpu);
bool open_event_is_unproven(const struct open_event *event);

/* The busiest CPU's, or the one that timers vary about. 0 if it is only counted. */
uint64_t open_event_period(const struct open_event *event);
/* Moves each CPU's period toward `rate` interrupts a second, unless it is fixed. */
void open_event_retune(struct open_event *event, unsigned int rate);

/* Whether it is a timer that has sampled anything, as of the last tick, at its present period. */
bool open_event_wants_varying(const struct open_event *event);
/* Draws that period again. The timers restart, so call it at no regular moment. */
void open_event_vary(struct open_event *event);
