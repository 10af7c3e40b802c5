/*
 * Top-down analysis: which events to count on a host, and from their counts how its pipeline's
 * slots were spent. Pure functions; any thread.
 */
#pragma once

#include "pmu/pmu.h"

#define TOPDOWN_MAX_EVENTS 16

/* Each level-1 node is followed by its two children. */
enum topdown_node {
	TOPDOWN_FRONTEND,
	TOPDOWN_FETCH_LATENCY,
	TOPDOWN_FETCH_BANDWIDTH,
	TOPDOWN_BAD_SPECULATION,
	TOPDOWN_MISPREDICTS,
	TOPDOWN_MACHINE_CLEARS,
	TOPDOWN_BACKEND,
	TOPDOWN_MEMORY,
	TOPDOWN_CORE,
	TOPDOWN_RETIRING,
	TOPDOWN_HEAVY_OPS,
	TOPDOWN_LIGHT_OPS,
	TOPDOWN_SMT_CONTENTION, /* AMD only, and it has no children */
	TOPDOWN_NODES,
};

struct topdown_plan {
	unsigned int event_count;
	unsigned int group_size; /* this many events, from the first, must be opened as one group */
	struct pmu_event events[TOPDOWN_MAX_EVENTS]; /* ready to count */
	uint8_t inputs[TOPDOWN_MAX_EVENTS]; /* what each is to the formulas */
	uint32_t core; /* enum core_kind */
	unsigned int revision;
	unsigned int width; /* slots in a cycle */
	const char *unit; /* what the shares are shares of: "slots" or "cycles" */
	const char *caveat; /* a sentence; NULL if there is none */
};

struct topdown {
	double shares[TOPDOWN_NODES]; /* from 0 to 1; NAN where the CPU cannot tell */
};

/* Whether the kernel accepts a plan's group. */
typedef bool (*topdown_trial)(const struct topdown_plan *plan);

/* -EOPNOTSUPP if this host has no such counters. With no `trial`, sysfs is believed. */
int topdown_plan(const struct pmu_host *host, topdown_trial trial, struct topdown_plan *plan,
		 struct error *error);

/* `counts` follow the plan's events, scaled for multiplexing; NAN for one that never ran. */
void topdown_compute(const struct topdown_plan *plan, const double *counts, struct topdown *result);

const char *topdown_node_name(enum topdown_node node);
const char *topdown_node_description(enum topdown_node node);
/* A level-1 node is its own. */
enum topdown_node topdown_node_parent(enum topdown_node node);

/* The largest stall past its threshold, as deep as one goes; TOPDOWN_NODES if there is none. */
enum topdown_node topdown_bottleneck(const struct topdown *result);
/* The event whose samples show where in the code that bottleneck is. */
const char *topdown_event_to_sample(const struct pmu_host *host, enum topdown_node bottleneck);
