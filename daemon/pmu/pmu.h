/* From an event's name to what perf_event_open() needs: a pure function of a CPU id and sysfs. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

#include "base/error.h"
#include "model/event.h"

#define PMU_MAX_VARIANTS 4

enum pmu_kind {
	PMU_COUNTER, /* a hardware counter that overflows */
	PMU_CLOCK, /* cpu-clock: the period is nanoseconds */
	PMU_MEM_WAIT, /* derived from cpu-clock's samples; its variant is cpu-clock's */
	PMU_SOFTWARE, /* counted by the kernel, like page-faults */
};

/* How one kind of core opens an event. Hybrid CPUs have several. */
struct pmu_variant {
	struct perf_event_attr attr; /* ready to sample but for `sample_period` and `disabled` */
	char cpus[256]; /* a list such as "0-7,16"; "" for all */
};

struct pmu_event {
	struct event event;
	enum pmu_kind kind;
	uint64_t fixed_period; /* from NAME/period=N/; 0 to follow the rate */
	uint64_t first_period; /* where following the rate starts; not for the clock */
	uint64_t min_period;
	uint64_t period_step; /* periods are multiples of this; 1 at least */
	unsigned int variant_count;
	struct pmu_variant variants[PMU_MAX_VARIANTS];
};

struct pmu_host;

/* This machine, or with another `root` a tree that stands in for its /sys and /proc. */
struct pmu_host *pmu_host_create(const char *root);
void pmu_host_destroy(struct pmu_host *host);

/* Splits a list at the commas that are outside `pmu/term,term/`. */
GStrv pmu_split_list(const char *list);

/* -EINVAL if `spec` names no event, -EOPNOTSUPP if this host lacks it. The error names `spec`. */
int pmu_resolve(const struct pmu_host *host, const char *spec, struct pmu_event *event,
		struct error *error);
