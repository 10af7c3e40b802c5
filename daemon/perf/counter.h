/* One sampled event on one CPU. The struct stays while hotplug or a pause closes its descriptor. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>

#include "perf/loss_accounting.h"
#include "pmu/pmu.h"

/*
 * The kernel throttles an event that interrupts too often: it stops it until the next timer tick.
 * The event's running time does not show this. Only the records in its ring buffer do, and that
 * holds nothing else, since BPF takes the samples. Starts as zeros.
 */
struct throttle_log {
	struct perf_event_mmap_page *ring;
	uint64_t resumed_at;
	uint64_t stopped_at; /* 0 while it runs */
	uint64_t missed; /* records that did not fit in the ring */
};

struct throttling {
	uint64_t stops;
	double ratio; /* of the stops' length to that of the runs before them */
};

struct counter_values {
	uint64_t count, enabled, running, missed_records;
};

struct counter {
	int cpu;
	int fd; /* -1 while it is closed */
	int link; /* to the sampling program; -1 if there is none */
	bool detached;
	uint64_t period; /* 0 if it is only counted */
	struct throttle_log throttles;
	struct sampled_reading reading; /* the latest */
	struct counter_values values; /* as last read from the kernel, which may be earlier */
	int64_t read_at;
	int64_t timed_until; /* of a timer's `reading` */
	struct loss_account account;
	struct usage usage; /* since the last tick */
	double scale; /* for the samples of the last tick */
};

#define COUNTER_CLOSED(number) \
	((struct counter){ .cpu = (number), .fd = -1, .link = -1, .scale = 1 })

/* A `period` of 0 counts without sampling. `leader` is its group's descriptor, or -1. */
int counter_open(struct counter *counter, const struct pmu_variant *variant, uint64_t period,
		 int leader);
void counter_close(struct counter *counter);

void counter_enable(struct counter *counter);
void counter_change_period(struct counter *counter, uint64_t period);

/*
 * Brings `reading` up to date, but for `sampled`, and sets `detached`: the kernel detaches the
 * events of a CPU that goes offline, and when it is back they count nothing, with no error.
 * `rate_limit` is kernel.perf_event_max_sample_rate.
 */
void counter_read(struct counter *counter, uint64_t rate_limit);

/* A read interrupts the counter's CPU and waits for it. The next two avoid that where they can. */

/* A timer is never multiplexed, so it is read only if it has `fired` too few times since. */
void counter_read_timer(struct counter *counter, uint64_t fired, uint64_t rate_limit);
/*
 * A group is multiplexed as one, so this copies the leader's times. The count is the leader's too,
 * and is good only as a weight.
 */
void counter_follow(struct counter *counter, const struct counter *leader);

/*
 * Empties the ring and returns the stops since the last call. `missed` is the event's
 * PERF_FORMAT_LOST, and `tick` the time between the kernel's timer ticks.
 */
struct throttling throttle_log_read(struct throttle_log *log, uint64_t missed, uint64_t tick);
