/* The ways in which a name becomes an event. Private to this folder. */
#pragma once

#include "pmu/catalogue.h"
#include "pmu/spec.h"

struct choice {
	const struct pmu_host *host;
	const struct spec *spec;
	bool sampling; /* else counting */
	unsigned int rank; /* how many of a meaning's usable rows to pass over */
	struct pmu_event *event; /* starts zeroed but for its name, unit and periods */
	struct error *error;
};

/* The catalogue's best row for each kind of core. */
int choose_meaning(const struct choice *choice, const struct meaning *meaning);
/* A vendor's name, from the catalogue or sysfs. -ENOENT, with no text, if neither has it. */
int choose_native(const struct choice *choice);
int choose_kernel_event(const struct choice *choice, const struct kernel_event *row);
int choose_raw(const struct choice *choice, uint64_t config);
/* DEVICE/TERMS/. */
int choose_terms(const struct choice *choice);
