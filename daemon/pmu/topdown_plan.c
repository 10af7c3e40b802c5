#include "pmu/host.h"
#include "pmu/topdown.h"
#include "pmu/topdown_input.h"

enum condition {
	ALWAYS,
	METRICS, /* Intel's PERF_METRICS register, which uses no general counter */
	NO_METRICS, /* hypervisors hide it */
	SMT,
};

#define SKYLAKE CORE_SKYLAKE
#define SUNNY CORE_SUNNY_COVE
#define GOLDEN (CORE_GOLDEN_COVE | CORE_REDWOOD_COVE)
#define SIERRA CORE_SIERRA_FOREST
#define ZEN (CORE_ZEN4 | CORE_ZEN5)
#define ARM_OLD (CORE_N1 | CORE_MORELLO)
#define ARM_NEW (CORE_N3 | CORE_V3)

static const struct source {
	uint32_t cores;
	enum condition condition;
	enum topdown_input input;
	uint64_t config;
	const char *native;
} sources[] = {
	/* The kernel wants these first, in a group that the slots lead. */
	{ SUNNY | GOLDEN, METRICS, IN_SLOTS, 0x400, "TOPDOWN.SLOTS" },
	{ SUNNY | GOLDEN, METRICS, IN_RETIRED, 0x8000, "PERF_METRICS.RETIRING" },
	{ SUNNY | GOLDEN, METRICS, IN_BAD_SPECULATION, 0x8100, "PERF_METRICS.BAD_SPECULATION" },
	{ SUNNY | GOLDEN, METRICS, IN_FRONTEND, 0x8200, "PERF_METRICS.FRONTEND_BOUND" },
	{ SUNNY | GOLDEN, METRICS, IN_BACKEND, 0x8300, "PERF_METRICS.BACKEND_BOUND" },
	{ GOLDEN, METRICS, IN_HEAVY, 0x8400, "PERF_METRICS.HEAVY_OPERATIONS" },
	{ GOLDEN, METRICS, IN_MISPREDICTED, 0x8500, "PERF_METRICS.BRANCH_MISPREDICTS" },
	{ GOLDEN, METRICS, IN_FETCH_LATENCY, 0x8600, "PERF_METRICS.FETCH_LATENCY" },
	{ GOLDEN, METRICS, IN_MEMORY, 0x8700, "PERF_METRICS.MEMORY_BOUND" },

	{ SUNNY | GOLDEN, NO_METRICS, IN_SLOTS, 0x1a4, "TOPDOWN.SLOTS_P" },
	{ SUNNY | GOLDEN, NO_METRICS, IN_RETIRED, 0x2c2, "UOPS_RETIRED.SLOTS" },
	{ SUNNY | GOLDEN, NO_METRICS, IN_FRONTEND, 0x19c, "IDQ_UOPS_NOT_DELIVERED.CORE" },
	{ SUNNY | GOLDEN, NO_METRICS, IN_BACKEND, 0x2a4, "TOPDOWN.BACKEND_BOUND_SLOTS" },
	{ GOLDEN, NO_METRICS, IN_HEAVY, 0x1c2, "UOPS_RETIRED.HEAVY" },
	{ GOLDEN, NO_METRICS, IN_MISPREDICTED, 0x8a4, "TOPDOWN.BR_MISPREDICT_SLOTS" },
	{ GOLDEN, NO_METRICS, IN_MEMORY, 0x10a4, "TOPDOWN.MEMORY_BOUND_SLOTS" },
	{ GOLDEN, NO_METRICS, IN_NOTHING_FETCHED, 0x600019c,
	  "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE" },
	{ GOLDEN, ALWAYS, IN_DROPPED, 0x10ad, "INT_MISC.UOP_DROPPING" },

	{ SUNNY, ALWAYS, IN_DROPPED, 0x100d, "INT_MISC.UOP_DROPPING" },
	{ SUNNY, ALWAYS, IN_ALL_CLEARS, 0x104010d, "INT_MISC.CLEARS_COUNT" },
	{ SUNNY, ALWAYS, IN_NOTHING_FETCHED, 0x500019c,
	  "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE" },
	{ SUNNY, ALWAYS, IN_STORE_STALLS, 0x20040a6, "EXE_ACTIVITY.BOUND_ON_STORES" },

	{ SKYLAKE | SIERRA, ALWAYS, IN_CYCLES, 0x3c, "CPU_CLK_UNHALTED.THREAD_P" },
	{ SKYLAKE, ALWAYS, IN_FRONTEND, 0x19c, "IDQ_UOPS_NOT_DELIVERED.CORE" },
	{ SKYLAKE, ALWAYS, IN_RETIRED, 0x2c2, "UOPS_RETIRED.RETIRE_SLOTS" },
	{ SKYLAKE, ALWAYS, IN_ISSUED, 0x10e, "UOPS_ISSUED.ANY" },
	{ SKYLAKE, ALWAYS, IN_RECOVERY, 0x10d, "INT_MISC.RECOVERY_CYCLES" },
	{ SKYLAKE, ALWAYS, IN_NOTHING_FETCHED, 0x400019c,
	  "IDQ_UOPS_NOT_DELIVERED.CYCLES_0_UOPS_DELIV.CORE" },
	{ SKYLAKE, ALWAYS, IN_STORE_STALLS, 0x40a6, "EXE_ACTIVITY.BOUND_ON_STORES" },
	{ SKYLAKE, SMT, IN_ALONE, 0x23c, "CPU_CLK_UNHALTED.ONE_THREAD_ACTIVE" },
	{ SKYLAKE, SMT, IN_REFERENCE, 0x13c, "CPU_CLK_UNHALTED.REF_XCLK" },

	{ SKYLAKE | SUNNY, ALWAYS, IN_MEMORY_STALLS, 0x140014a3, "CYCLE_ACTIVITY.STALLS_MEM_ANY" },
	{ SKYLAKE | SUNNY, ALWAYS, IN_STALLS, 0x40004a3, "CYCLE_ACTIVITY.STALLS_TOTAL" },
	{ SKYLAKE | SUNNY, ALWAYS, IN_ONE_PORT, 0x2a6, "EXE_ACTIVITY.1_PORTS_UTIL" },
	{ SKYLAKE | SUNNY, ALWAYS, IN_TWO_PORTS, 0x4a6, "EXE_ACTIVITY.2_PORTS_UTIL" },
	{ SKYLAKE | SUNNY, ALWAYS, IN_MISPREDICTS, 0xc5, "BR_MISP_RETIRED.ALL_BRANCHES" },
	{ SKYLAKE | SUNNY, ALWAYS, IN_MACHINE_CLEARS, 0x10401c3, "MACHINE_CLEARS.COUNT" },

	{ SIERRA, ALWAYS, IN_FRONTEND, 0x71, "TOPDOWN_FE_BOUND.ALL_P" },
	{ SIERRA, ALWAYS, IN_RETIRED, 0x72, "TOPDOWN_RETIRING.ALL_P" },
	{ SIERRA, ALWAYS, IN_BAD_SPECULATION, 0x73, "TOPDOWN_BAD_SPECULATION.ALL_P" },
	{ SIERRA, ALWAYS, IN_BACKEND, 0x74, "TOPDOWN_BE_BOUND.ALL_P" },

	{ ZEN, ALWAYS, IN_CYCLES, 0x76, "LS_NOT_HALTED_CYC" },
	{ ZEN, ALWAYS, IN_FRONTEND, 0x1000001a0, "DE_NO_DISPATCH_PER_SLOT.NO_OPS_FROM_FRONTEND" },
	{ ZEN, ALWAYS, IN_BACKEND, 0x100001ea0, "DE_NO_DISPATCH_PER_SLOT.BACKEND_STALLS" },
	{ ZEN, ALWAYS, IN_SMT, 0x1000060a0, "DE_NO_DISPATCH_PER_SLOT.SMT_CONTENTION" },
	{ ZEN, ALWAYS, IN_RETIRED, 0xc1, "EX_RET_OPS" },
	{ ZEN, ALWAYS, IN_ISSUED, 0x7aa, "DE_SRC_OP_DISP.ALL" },
	{ ZEN, ALWAYS, IN_MEMORY_STALLS, 0xa2d6, "EX_NO_RETIRE.LOAD_NOT_COMPLETE" },
	{ ZEN, ALWAYS, IN_STALLS, 0x2d6, "EX_NO_RETIRE.NOT_COMPLETE" },
	{ ZEN, ALWAYS, IN_MISPREDICTS, 0xc3, "EX_RET_BRN_MISP" },
	{ ZEN, ALWAYS, IN_HEAVY, 0x1000000c2, "EX_RET_UCODE_OPS" },
	{ CORE_ZEN4, ALWAYS, IN_NOTHING_FETCHED, 0x1060001a0,
	  "DE_NO_DISPATCH_PER_SLOT.NO_OPS_FROM_FRONTEND:c6" },
	{ CORE_ZEN5, ALWAYS, IN_NOTHING_FETCHED, 0x1080001a0,
	  "DE_NO_DISPATCH_PER_SLOT.NO_OPS_FROM_FRONTEND:c8" },
	{ CORE_ZEN4, ALWAYS, IN_MACHINE_CLEARS, 0x96, "RESYNCS_OR_NC_REDIRECTS" },
	{ CORE_ZEN5, ALWAYS, IN_MACHINE_CLEARS, 0x19f, "BP_REDIRECTS.RESYNC" },

	{ CORES_ARM, ALWAYS, IN_CYCLES, 0x11, "CPU_CYCLES" },
	{ CORES_ARM, ALWAYS, IN_STALLS, 0x24, "STALL_BACKEND" },
	{ ARM_OLD | ARM_NEW, ALWAYS, IN_FETCH_STALLS, 0x23, "STALL_FRONTEND" },
	{ CORES_ARM_SLOTS, ALWAYS, IN_FRONTEND, 0x3e, "STALL_SLOT_FRONTEND" },
	{ CORES_ARM_SLOTS, ALWAYS, IN_BACKEND, 0x3d, "STALL_SLOT_BACKEND" },
	{ CORES_ARM_SLOTS, ALWAYS, IN_STALLED, 0x3f, "STALL_SLOT" },
	{ CORES_ARM_SLOTS, ALWAYS, IN_RETIRED, 0x3a, "OP_RETIRED" },
	{ CORES_ARM_SLOTS, ALWAYS, IN_ISSUED, 0x3b, "OP_SPEC" },
	{ CORES_ARM_SLOTS & ~ARM_NEW, ALWAYS, IN_MISPREDICTS, 0x10, "BR_MIS_PRED" },
	{ CORES_ARM_SLOTS & ~ARM_NEW, ALWAYS, IN_MEMORY_STALLS, 0x4005, "STALL_BACKEND_MEM" },
	{ ARM_NEW, ALWAYS, IN_FLUSH, 0x8162, "STALL_FRONTEND_FLUSH" },
	{ ARM_NEW, ALWAYS, IN_MEMORY_STALLS, 0x8164, "STALL_BACKEND_MEMBOUND" },
	{ ARM_NEW, ALWAYS, IN_FETCH_MEMORY_STALLS, 0x8158, "STALL_FRONTEND_MEMBOUND" },
};

static unsigned int slots_per_cycle(const struct pmu_device *core)
{
	uint32_t kind = core->model.kind;

	/* Arm's cores state it themselves, as `slots`, but a hypervisor may hide that. */
	if (core->slots)
		return core->slots;
	if (kind & (SUNNY | CORE_N2 | CORE_N3))
		return 5;
	if (kind & (GOLDEN | SIERRA | CORE_ZEN4))
		return 6;
	if (kind & (CORE_ZEN5 | CORE_V1 | CORE_V2))
		return 8;
	return kind == CORE_V3 ? 10 : 4;
}

static bool applies(const struct source *source, const struct pmu_host *host,
		    const struct pmu_device *core, bool metrics)
{
	if (!(source->cores & core->model.kind))
		return false;
	return source->condition == ALWAYS || (source->condition == SMT && host->smt) ||
	       source->condition == (metrics ? METRICS : NO_METRICS);
}

static void add_event(struct topdown_plan *plan, const struct pmu_host *host,
		      const struct source *source)
{
	const struct pmu_device *core = host->cores->pdata[0];
	struct pmu_event *event = &plan->events[plan->event_count];

	g_assert(plan->event_count < TOPDOWN_MAX_EVENTS);
	plan->inputs[plan->event_count++] = source->input;
	plan->group_size += source->condition == METRICS;
	*event = (struct pmu_event){
		.event = { .unit = "events", .config = source->config },
		.variant_count = 1,
	};
	event->variants[0].attr = (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = core->type,
		.config = source->config,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.exclude_guest = 1,
	};
	if (host->cores->len > 1)
		g_strlcpy(event->variants[0].cpus, core->cpus, sizeof(event->variants[0].cpus));
	g_strlcpy(event->event.name, source->native, sizeof(event->event.name));
	g_strlcpy(event->event.native, source->native, sizeof(event->event.native));
	g_strlcpy(event->event.cpu, core->model.id, sizeof(event->event.cpu));
}

static const char *caveat(const struct pmu_host *host, uint32_t core)
{
	if (host->cores->len > 1)
		return core & CORES_INTEL ? "Only time on the performance cores is counted."
					  : "Only time on the first kind of core is counted.";
	if (core & SKYLAKE && host->smt)
		return "With SMT on, this CPU can only approximate a thread's share of its core.";
	if (core & ARM_OLD)
		return "This CPU counts only whole cycles stalled, so some stalls are not seen.";
	return NULL;
}

static void fill(struct topdown_plan *plan, const struct pmu_host *host, bool metrics)
{
	const struct pmu_device *core = host->cores->pdata[0];

	*plan = (struct topdown_plan){
		.core = core->model.kind,
		.revision = core->model.revision,
		.width = slots_per_cycle(core),
		.unit = core->model.kind & ARM_OLD ? "cycles" : "slots",
		.caveat = caveat(host, core->model.kind),
	};
	for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
		if (applies(&sources[i], host, core, metrics))
			add_event(plan, host, &sources[i]);
}

int topdown_plan(const struct pmu_host *host, topdown_trial trial, struct topdown_plan *plan,
		 struct error *error)
{
	const struct pmu_device *core;

	if (!host->cores->len)
		return error_set(
			error, EOPNOTSUPP,
			"top-down analysis needs hardware counters, and this host has none "
			"(no PMU); 'cachectl query --event mem-wait' shows waits on memory "
			"without them");
	core = host->cores->pdata[0];
	fill(plan, host, pmu_device_has_event(core, "topdown-retiring"));
	/* Older kernels list the register's events in a guest that lacks it. */
	if (plan->group_size && trial && !trial(plan))
		fill(plan, host, false);
	if (!plan->event_count)
		return error_set(error, EOPNOTSUPP,
				 "cachemon knows no top-down events for this CPU (%s); 'cachectl "
				 "query --event mem-wait' shows waits on memory without them",
				 core->model.name ? core->model.name : core->model.id);
	return 0;
}
