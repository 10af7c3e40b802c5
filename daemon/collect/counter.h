/* One event on one CPU, which outlasts the descriptors that hotplug and pauses take from it. */
#pragma once

#include "collect/ledger.h"
#include "collect/throttle.h"
#include "pmu/pmu.h"

struct counter {
	int cpu;
	int fd; /* -1 while it is closed */
	int link; /* to the sampling program; -1 if there is none */
	bool detached;
	struct throttle_log throttles;
	struct reading reading; /* the latest */
	int64_t read_at;
	struct ledger ledger;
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
void counter_set_period(struct counter *counter, uint64_t period);

/*
 * Brings `reading` up to date, but for `sampled`, and sets `detached`: the kernel detaches the
 * events of a CPU that goes offline, and when it is back they count nothing, with no error.
 * `rate_limit` is kernel.perf_event_max_sample_rate.
 */
void counter_read(struct counter *counter, uint64_t period, uint64_t rate_limit);
