/* What a machine's sysfs says about its PMUs, read once. Private to this folder. */
#pragma once

#include "pmu/cpu.h"
#include "pmu/pmu.h"

/* A folder of /sys/bus/event_source/devices. */
struct pmu_device {
	char *name;
	uint32_t type;
	bool core; /* it counts a core's own events */
	bool assumed; /* made up for a model, so taken to have every format and event */
	struct cpu_model model; /* of the cores that it serves */
	char *cpus; /* "" if it does not say */
	unsigned int max_precise;
	unsigned int slots; /* Arm: ops that the core can issue in a cycle; 0 if it does not say */
	GHashTable *formats; /* "umask" to "config:8-15" */
	GHashTable *events; /* "cache-misses" to "event=0x2e,umask=0x41"; names in lower case */
};

struct pmu_host {
	struct cpu_model model;
	GPtrArray *devices;
	GPtrArray *cores; /* those with `core` set, the biggest kind first */
	unsigned int max_stack;
	bool smt;
};

const struct pmu_device *pmu_host_device(const struct pmu_host *host, const char *name);
bool pmu_device_has_format(const struct pmu_device *device, const char *name);
bool pmu_device_has_event(const struct pmu_device *device, const char *name);

/* Says that `name` needs counters that the host lacks. Returns -EOPNOTSUPP. */
int pmu_no_counters(const char *name, struct error *error);
