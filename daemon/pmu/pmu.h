/*
 * From an event's name to what perf_event_open() needs: a pure function of a CPU id and sysfs.
 * A host does not change once created, so any thread may use it.
 */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>

#include "common/cleanup.h"
#include "common/error.h"
#include "model/event.h"

#define PMU_MAX_VARIANTS 4

/*
 * The kernel unwinds every sample of a precise event before BPF sees it, and bpf_get_stack() then
 * gives a copy of that chain: kernel and user frames together number this many at most.
 */
#define PMU_PRECISE_MAX_STACK 64

enum pmu_kind {
	PMU_COUNTER, /* a hardware counter that overflows */
	PMU_CLOCK, /* cpu-clock: the period is nanoseconds */
	PMU_ESTIMATE, /* derived from cpu-clock's samples; its variant is cpu-clock's */
	PMU_SOFTWARE, /* counted by the kernel, like page-faults */
};

enum pmu_purpose {
	PMU_TO_SAMPLE,
	PMU_TO_COUNT,
};

/* How one kind of core opens an event. Hybrid CPUs have several. */
struct pmu_variant {
	struct perf_event_attr attr; /* ready to sample but for `sample_period` and `disabled` */
	char cpus[256]; /* a list such as "0-7,16"; "" for all */
	uint32_t ibs_filter; /* enum ibs_filter: which of IBS's samples are the event */
};

struct pmu_event {
	struct event event;
	enum pmu_kind kind;
	uint64_t fixed_period; /* from NAME/period=N/; 0 to follow the rate */
	uint64_t first_period; /* where following the rate starts; 0 for a count */
	uint64_t min_period;
	uint64_t period_step; /* periods are multiples of this; 1 at least */
	unsigned int variant_count;
	struct pmu_variant variants[PMU_MAX_VARIANTS];
};

struct pmu_host;

/* This machine, or with another `root` a tree that stands in for its /sys and /proc. */
struct pmu_host *pmu_host_create(const char *root);
/*
 * A bare-metal machine with a current kernel and the CPU that perf calls `id`, such as
 * "GenuineIntel-6-8F" or "0x00000000410fd0c0"; or a name such as "zen4". NULL if it is neither.
 */
struct pmu_host *pmu_host_create_for_cpu(const char *id, struct error *error);
void pmu_host_destroy(struct pmu_host *host);
DEFINE_AUTO(pmu_host, pmu_host_destroy)

/* The CPU's id as perf spells it; "" if it cannot be read. */
const char *pmu_host_cpu(const struct pmu_host *host);
/* "Sapphire Rapids"; NULL for a model that is not in the catalogue. */
const char *pmu_host_model(const struct pmu_host *host);
bool pmu_host_has_counters(const struct pmu_host *host);

/* The names worth showing to a user of this host, whether or not they work on it. */
GStrv pmu_list_names(const struct pmu_host *host);

/* Splits a list at the commas that are outside `pmu/term,term/`. */
GStrv pmu_split_list(const char *list);

/* Whether `spec` is a way to write the event that reports call `name`. A period is ignored. */
bool pmu_spells(const char *spec, const char *name);

/* -EINVAL if `spec` names no event, -EOPNOTSUPP if this host lacks it. The error names `spec`. */
int pmu_resolve(const struct pmu_host *host, const char *spec, struct pmu_event *event,
		struct error *error);
/* The same, to count rather than sample: never IBS, and no attribute that concerns samples. */
int pmu_resolve_counter(const struct pmu_host *host, const char *spec, struct pmu_event *event,
			struct error *error);

/* Either of those. Each `rank` above 0 is a lesser encoding of a meaning, while there is one. */
int pmu_resolve_ranked(const struct pmu_host *host, const char *spec, enum pmu_purpose purpose,
		       unsigned int rank, struct pmu_event *event, struct error *error);

/* Sets the members that are not stored. The functions above do this for what they resolve. */
void pmu_classify(struct event *event);

/* The spelling of that event which AMD's IBS samples exactly, for the caller to free; or NULL. */
char *pmu_name_with_ibs(const struct pmu_host *host, const char *name);

/* Words perf_event_open()'s errno `code` for the event called `name`, and returns -code. */
int pmu_explain_refusal(const char *name, int code, struct error *error);
