/* Finds out whether the kernel accepts an event, how precisely, and if it counts. Any thread. */
#pragma once

#include "perf/loss_accounting.h"
#include "pmu/pmu.h"

/*
 * Tells an event that did not happen from one that this host cannot count, by counting it during a
 * few milliseconds of varied work. It is dead only if it reads zero, that work is sure to cause it,
 * and it had a counter throughout.
 */
enum liveness liveness_test(const struct pmu_event *event);

/* Opens a variant and closes it again; 0 or a negative errno. */
typedef int (*variant_trial)(const struct pmu_variant *variant, uint64_t period);

/* The real trial, on the first online CPU of the variant's. */
int event_probe_open(const struct pmu_variant *variant, uint64_t period);

/*
 * -EOPNOTSUPP if the host lacks the event. If only its precision is refused, as hypervisors do,
 * and the user did not ask for that by name, `event` is changed to sample with skid and to say so.
 */
int event_probe(struct pmu_event *event, variant_trial trial, struct error *error);

/* A host, and the ways to try an event on it. */
struct prober {
	const struct pmu_host *host;
	variant_trial opens;
	enum liveness (*counts)(const struct pmu_event *event);
};

#define REAL_PROBER(host) ((struct prober){ (host), event_probe_open, liveness_test })

/*
 * As pmu_resolve_ranked(), for the best encoding that opens and is not dead; or if there is none
 * such, for the best. Nothing is tried unless there is a choice.
 */
int event_probe_resolve(const struct prober *prober, const char *spec, enum pmu_purpose purpose,
			struct pmu_event *event, struct error *error);

/* -EOPNOTSUPP if it is dead. */
int event_probe_liveness(const struct prober *prober, const struct pmu_event *event,
			 struct error *error);

/* Explains a failure to open `event`. Returns -EOPNOTSUPP if that means the host lacks it. */
int event_probe_explain(const struct pmu_event *event, int failure, struct error *error);
