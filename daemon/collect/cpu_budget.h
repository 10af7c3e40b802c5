/*
 * Measures what sampling costs, and thins it as the governor decides. Only work that thinning can
 * reduce is counted: BPF's time, and the time that the collector and the server spend on samples.
 * So nobody can turn sampling down by asking for reports.
 */
#pragma once

#include "collect/governor.h"
#include "collect/perf_events.h"
#include "ipc/problems.h"

struct cpu_budget {
	struct governor governor;
	struct sampling *sampling;
	struct perf_events *events;
	struct problems *problems;
	pid_t server;
	long online_cpus;
	int64_t cpus_counted_at;

	int64_t server_time; /* what it has claimed so far, as far as the kernel bears it out */
	int64_t bpf_time; /* as of the last update */
	/* Since the last update. */
	int64_t duration;
	int64_t daemon_time;
	bool is_mixed; /* as in struct cost_message */
	/* Recent shares of the host's CPUs, and the sum of the weights in them. */
	double share, bpf_share, weight;
	bool has_moved; /* the governor, at the last update */
};

/* The arguments must outlive the budget. */
void cpu_budget_init(struct cpu_budget *budget, struct sampling *sampling,
		     struct perf_events *events, struct problems *problems, pid_t server);
/* Puts `rate` and `max-cpu` in force. If either has changed, thinning starts over. */
void cpu_budget_configure(struct cpu_budget *budget, const struct config *config);

/* The calling thread has worked on samples since clock_thread() gave `began`. */
void cpu_budget_charge(struct cpu_budget *budget, int64_t began);
/* False if it is malformed. */
bool cpu_budget_take_cost(struct cpu_budget *budget, const struct packet *message);
/* After the tick's counts are drained. Decides on thinning, and fills in its `budget`. */
void cpu_budget_tick(struct cpu_budget *budget, struct tick_message *tick);
