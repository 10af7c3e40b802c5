/* One event of the plan on every CPU: its counters, its period and what became of its samples. */
#pragma once

#include "collect/counter.h"
#include "collect/sampling.h"
#include "ipc/messages.h"

struct open_event {
	const struct pmu_event *planned;
	unsigned int index; /* in the plan */
	struct sampling *sampling;
	const struct open_event *leader; /* of its group, or NULL */
	uint64_t period; /* 0 if it is only counted */
	unsigned int rate_limit; /* the kernel's, which the owner keeps up to date */

	int cpu_count;
	struct counter *counters; /* by CPU */
	struct event_totals *at_tick; /* by CPU */
	uint64_t *interrupts_at_tuning; /* by CPU */
	int64_t tuned_at;
	double scale; /* of the last tick, over all CPUs */
	double throttle_factor; /* how many more interrupts it would have raised in the last tick */
	double unseen; /* samples in scope that BPF never saw, and that no tick has told of */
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

/* Moves the period toward `rate` interrupts a second on the busiest CPU, unless it is fixed. */
void open_event_retune(struct open_event *event, unsigned int rate, bool may_shorten);
