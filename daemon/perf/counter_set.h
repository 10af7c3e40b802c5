/* Some events, each opened on several threads or CPUs. One thread at a time. */
#pragma once

#include "model/reading.h"
#include "pmu/pmu.h"

/* Where to count: on `threads` and whatever they start, or if that is NULL on every CPU. */
struct counter_places {
	const GArray *threads; /* of pid_t */
	int cgroup; /* with every CPU, only this cgroup; -1 for no limit */
	bool on_exec;
	const char *cpus; /* in place of every CPU, only these; or NULL */
};

/* A set is an array of a private type. Emptying it or releasing it closes the counters. */
GArray *counter_set_create(void);

/*
 * Opens `event` as number `index`, not yet counting. With `grouped` it joins event 0, which must
 * have the same places. A thread that has gone is skipped. On failure it returns the kernel's
 * errno, and the set is as it was.
 */
int counter_set_add(GArray *set, unsigned int index, const struct pmu_event *event, bool grouped,
		    const struct counter_places *places, struct error *error);
/* The same, on the calling thread. */
int counter_set_add_on_self(GArray *set, unsigned int index, const struct pmu_event *event,
			    bool grouped, struct error *error);

/* Attaches BPF to one counter of event `index`. Returns the link, or fails with errno set. */
typedef int (*counter_attacher)(void *context, unsigned int index, int fd);
/* Calls `attach` for each counter, and keeps the links. */
int counter_set_attach(GArray *set, counter_attacher attach, void *context, struct error *error);

void counter_set_enable(GArray *set, bool on);
/* Adds to readings[index] for each event. */
void counter_set_read(const GArray *set, struct counter_reading *readings, unsigned int count);
