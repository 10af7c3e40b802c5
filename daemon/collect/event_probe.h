/* Finds out whether the kernel accepts an event, and how precisely. */
#pragma once

#include "pmu/pmu.h"

/* Opens a variant and closes it again; 0 or a negative errno. */
typedef int (*variant_trial)(const struct pmu_variant *variant, uint64_t period);

/* The real trial, on the first online CPU of the variant's. */
int event_probe_open(const struct pmu_variant *variant, uint64_t period);

/*
 * -EOPNOTSUPP if the host lacks the event. If only its precision is refused, as hypervisors do,
 * and the user did not ask for that by name, `event` is changed to sample with skid and to say so.
 */
int event_probe(struct pmu_event *event, variant_trial trial, struct error *error);

/* Words a failure to open `event`. Returns -EOPNOTSUPP if that means the host lacks it. */
int event_probe_explain(const struct pmu_event *event, int failure, struct error *error);
