#include "pmu/topdown.h"

#include <math.h>

#include "pmu/cpu.h"
#include "pmu/topdown_input.h"

/* Neoverse N2 before r0p3 counts one stalled slot too many in each cycle. */
#define N2_FIXED_REVISION 0x03

/* Thresholds are those of Intel's method. Work that retires is never a bottleneck. */
static const struct node {
	const char *name;
	const char *description;
	double threshold;
	const char *events[3]; /* to sample, the best first */
} nodes[TOPDOWN_NODES] = {
	[TOPDOWN_FRONTEND] = { "frontend-bound",
			       "no op had been fetched and decoded",
			       0.15,
			       { "l1i-miss" } },
	[TOPDOWN_FETCH_LATENCY] = { "fetch-latency",
				    "fetch was stalled, as by a miss of L1I or the ITLB",
				    0.1,
				    { "FRONTEND_RETIRED.LATENCY_GE_16", "l1i-miss" } },
	[TOPDOWN_FETCH_BANDWIDTH] = { "fetch-bandwidth",
				      "fetch and decode ran, but too slowly",
				      0.2,
				      { NULL } },
	[TOPDOWN_BAD_SPECULATION] = { "bad-speculation",
				      "ops were issued, then thrown away",
				      0.15,
				      { "BR_MISP_RETIRED.ALL_BRANCHES",
					"BR_MISP_RETIRED.ALL_BRANCHES_PEBS", "branch-misses" } },
	[TOPDOWN_MISPREDICTS] = { "branch-mispredicts",
				  "after a mispredicted branch",
				  0.1,
				  { "BR_MISP_RETIRED.ALL_BRANCHES",
				    "BR_MISP_RETIRED.ALL_BRANCHES_PEBS", "branch-misses" } },
	[TOPDOWN_MACHINE_CLEARS] = { "machine-clears",
				     "after a restart, as for memory ordering",
				     0.1,
				     { "hitm" } },
	[TOPDOWN_BACKEND] = { "backend-bound",
			      "ops were ready but could not be taken",
			      0.2,
			      { "llc-miss" } },
	[TOPDOWN_MEMORY] = { "memory-bound",
			     "waiting on caches, TLBs or memory",
			     0.2,
			     { "llc-miss" } },
	[TOPDOWN_CORE] = { "core-bound",
			   "waiting on execution units or on other ops",
			   0.1,
			   { NULL } },
	[TOPDOWN_RETIRING] = { "retiring", "useful work", INFINITY, { NULL } },
	[TOPDOWN_HEAVY_OPS] = { "heavy-operations",
				"instructions of several ops, or microcode",
				INFINITY,
				{ NULL } },
	[TOPDOWN_LIGHT_OPS] = { "light-operations", "simple instructions", INFINITY, { NULL } },
	[TOPDOWN_SMT_CONTENTION] = { "smt-contention",
				     "the core's other thread had the slot",
				     INFINITY,
				     { NULL } },
};

/* In all of these an input that was not counted is NAN, and so is whatever depends on it. */
static double either(double first, double second)
{
	return isnan(first) ? second : first;
}

/* A part of nothing is nothing. */
static double fraction(double part, double whole)
{
	return whole == 0 ? 0 : part / whole;
}

static double mispredict_fraction(const double *in)
{
	return fraction(in[IN_MISPREDICTS], in[IN_MISPREDICTS] + in[IN_MACHINE_CLEARS]);
}

/* Level 2 from general counters, before Golden Cove had it in slots. */
static void split_intel_stalls(const double *in, double *out)
{
	double few_ops = in[IN_ONE_PORT] + out[TOPDOWN_RETIRING] * in[IN_TWO_PORTS];

	out[TOPDOWN_MISPREDICTS] = out[TOPDOWN_BAD_SPECULATION] * mispredict_fraction(in);
	out[TOPDOWN_MEMORY] =
		out[TOPDOWN_BACKEND] * fraction(in[IN_MEMORY_STALLS] + in[IN_STORE_STALLS],
						in[IN_STALLS] + few_ops + in[IN_STORE_STALLS]);
}

static void compute_skylake(const struct topdown_plan *plan, const double *in, double *out)
{
	/* A thread has the whole core while its sibling is halted, and half of it otherwise. */
	double owned = either((1 + in[IN_ALONE] / in[IN_REFERENCE]) / 2, 1);
	double slots = plan->width * in[IN_CYCLES] * owned;
	double issued = (in[IN_ISSUED] + plan->width * in[IN_RECOVERY]) / slots;

	out[TOPDOWN_FRONTEND] = in[IN_FRONTEND] / slots;
	out[TOPDOWN_RETIRING] = in[IN_RETIRED] / slots;
	out[TOPDOWN_BAD_SPECULATION] = issued - out[TOPDOWN_RETIRING];
	out[TOPDOWN_BACKEND] = 1 - out[TOPDOWN_FRONTEND] - issued;
	out[TOPDOWN_FETCH_LATENCY] = plan->width * in[IN_NOTHING_FETCHED] / slots;
	split_intel_stalls(in, out);
}

static void compute_cove(const struct topdown_plan *plan, const double *in, double *out)
{
	double level_1 = in[IN_FRONTEND] + in[IN_BACKEND] + in[IN_RETIRED] + in[IN_BAD_SPECULATION];
	/* PERF_METRICS holds 8-bit fractions, whose sum is not quite the slots. */
	double total = either(level_1, in[IN_SLOTS]);
	double dropped = either(in[IN_DROPPED] / in[IN_SLOTS], 0);

	out[TOPDOWN_FRONTEND] = in[IN_FRONTEND] / total - dropped;
	out[TOPDOWN_BACKEND] =
		in[IN_BACKEND] / total + either(plan->width * in[IN_ALL_CLEARS] / in[IN_SLOTS], 0);
	out[TOPDOWN_RETIRING] = in[IN_RETIRED] / total;
	out[TOPDOWN_BAD_SPECULATION] =
		1 - out[TOPDOWN_FRONTEND] - out[TOPDOWN_BACKEND] - out[TOPDOWN_RETIRING];
	out[TOPDOWN_FETCH_LATENCY] = either(in[IN_FETCH_LATENCY] / total,
					    plan->width * in[IN_NOTHING_FETCHED] / in[IN_SLOTS]) -
				     dropped;
	out[TOPDOWN_MISPREDICTS] = in[IN_MISPREDICTED] / total;
	out[TOPDOWN_MEMORY] = in[IN_MEMORY] / total;
	out[TOPDOWN_HEAVY_OPS] = in[IN_HEAVY] / total;
	if (plan->core == CORE_SUNNY_COVE)
		split_intel_stalls(in, out);
}

static void compute_sierra_forest(const struct topdown_plan *plan, const double *in, double *out)
{
	double slots = plan->width * in[IN_CYCLES];

	out[TOPDOWN_FRONTEND] = in[IN_FRONTEND] / slots;
	out[TOPDOWN_BAD_SPECULATION] = in[IN_BAD_SPECULATION] / slots;
	out[TOPDOWN_BACKEND] = in[IN_BACKEND] / slots;
	out[TOPDOWN_RETIRING] = in[IN_RETIRED] / slots;
}

static void compute_zen(const struct topdown_plan *plan, const double *in, double *out)
{
	double slots = plan->width * in[IN_CYCLES];

	out[TOPDOWN_FRONTEND] = in[IN_FRONTEND] / slots;
	out[TOPDOWN_BAD_SPECULATION] = (in[IN_ISSUED] - in[IN_RETIRED]) / slots;
	out[TOPDOWN_BACKEND] = in[IN_BACKEND] / slots;
	out[TOPDOWN_RETIRING] = in[IN_RETIRED] / slots;
	out[TOPDOWN_SMT_CONTENTION] = in[IN_SMT] / slots;
	out[TOPDOWN_FETCH_LATENCY] = in[IN_NOTHING_FETCHED] / in[IN_CYCLES];
	out[TOPDOWN_MISPREDICTS] = out[TOPDOWN_BAD_SPECULATION] * mispredict_fraction(in);
	out[TOPDOWN_MEMORY] = out[TOPDOWN_BACKEND] * fraction(in[IN_MEMORY_STALLS], in[IN_STALLS]);
	out[TOPDOWN_HEAVY_OPS] = in[IN_HEAVY] / slots;
}

static void compute_neoverse(const struct topdown_plan *plan, const double *in, double *out)
{
	double cycles = in[IN_CYCLES], slots = plan->width * cycles;
	double excess = plan->core == CORE_N2 && plan->revision < N2_FIXED_REVISION ? cycles : 0;
	double busy = 1 - (in[IN_STALLED] - excess) / slots;
	double retired = in[IN_RETIRED] / in[IN_ISSUED];
	/* Stalls that follow a mispredict are its cost. Older cores take them to be 4 cycles. */
	double recovery = either(in[IN_FLUSH], 4 * in[IN_MISPREDICTS]) / cycles;
	double from_backend = plan->core & (CORE_N2 | CORE_V2) ? recovery * 3 / 4 : 0;

	out[TOPDOWN_FRONTEND] = (in[IN_FRONTEND] - excess) / slots - (recovery - from_backend);
	out[TOPDOWN_BACKEND] = in[IN_BACKEND] / slots - from_backend;
	out[TOPDOWN_RETIRING] = retired * busy;
	out[TOPDOWN_BAD_SPECULATION] = (1 - retired) * busy + recovery;
	out[TOPDOWN_MEMORY] = out[TOPDOWN_BACKEND] * fraction(in[IN_MEMORY_STALLS], in[IN_STALLS]);
	out[TOPDOWN_FETCH_LATENCY] =
		out[TOPDOWN_FRONTEND] *
		fraction(in[IN_FETCH_MEMORY_STALLS], in[IN_FETCH_STALLS] - in[IN_FLUSH]);
}

static void compute_stalled_cycles(const double *in, double *out)
{
	out[TOPDOWN_FRONTEND] = in[IN_FETCH_STALLS] / in[IN_CYCLES];
	out[TOPDOWN_BACKEND] = in[IN_STALLS] / in[IN_CYCLES];
}

/* Events that took turns do not quite agree, so a share can come out just past its bounds. */
static double bounded(double share, double most)
{
	return isfinite(share) && !isnan(most) ? CLAMP(share, 0, most) : NAN;
}

void topdown_compute(const struct topdown_plan *plan, const double *counts, struct topdown *result)
{
	double in[IN_COUNT], *out = result->shares;

	for (int i = 0; i < IN_COUNT; i++)
		in[i] = NAN;
	for (int i = 0; i < TOPDOWN_NODES; i++)
		out[i] = NAN;
	for (unsigned int i = 0; i < plan->event_count; i++)
		in[plan->inputs[i]] = counts[i];

	if (plan->core == CORE_SKYLAKE)
		compute_skylake(plan, in, out);
	else if (plan->core & CORES_INTEL_BIG)
		compute_cove(plan, in, out);
	else if (plan->core == CORE_SIERRA_FOREST)
		compute_sierra_forest(plan, in, out);
	else if (plan->core & CORES_ZEN)
		compute_zen(plan, in, out);
	else if (plan->core & CORES_ARM_SLOTS)
		compute_neoverse(plan, in, out);
	else
		compute_stalled_cycles(in, out);

	/* A node's first child is measured, and its second is the rest. */
	for (int parent = 0; parent < TOPDOWN_SMT_CONTENTION; parent += 3) {
		out[parent] = bounded(out[parent], 1);
		out[parent + 1] = bounded(out[parent + 1], out[parent]);
		out[parent + 2] = out[parent] - out[parent + 1];
	}
	out[TOPDOWN_SMT_CONTENTION] = bounded(out[TOPDOWN_SMT_CONTENTION], 1);
}

const char *topdown_node_name(enum topdown_node node)
{
	return nodes[node].name;
}

const char *topdown_node_description(enum topdown_node node)
{
	return nodes[node].description;
}

enum topdown_node topdown_node_parent(enum topdown_node node)
{
	return node - node % 3;
}

/* Among `first`, `first + step` and so on up to `last`. */
static enum topdown_node largest_past_threshold(const double *shares, int first, int last, int step)
{
	enum topdown_node worst = TOPDOWN_NODES;

	for (int node = first; node <= last; node += step)
		if (shares[node] > nodes[node].threshold &&
		    (worst == TOPDOWN_NODES || shares[node] > shares[worst]))
			worst = node;
	return worst;
}

enum topdown_node topdown_bottleneck(const struct topdown *result)
{
	enum topdown_node parent, child;

	parent = largest_past_threshold(result->shares, TOPDOWN_FRONTEND, TOPDOWN_BACKEND, 3);
	if (parent == TOPDOWN_NODES)
		return parent;
	child = largest_past_threshold(result->shares, parent + 1, parent + 2, 1);
	return child == TOPDOWN_NODES ? parent : child;
}

const char *topdown_event_to_sample(const struct pmu_host *host, enum topdown_node bottleneck)
{
	struct pmu_event event;
	struct error error;

	for (size_t i = 0; bottleneck < TOPDOWN_NODES && i < G_N_ELEMENTS(nodes->events); i++) {
		const char *name = nodes[bottleneck].events[i];

		if (name && !pmu_resolve(host, name, &event, &error))
			return name;
	}
	/* With no event of its own, a bottleneck is where the time goes. */
	return "cpu-clock";
}
