/* The spelling of an event, apart from what it means on a host. Private to this folder. */
#pragma once

#include "pmu/host.h"

#define SPEC_SIZE sizeof(((struct event *)0)->name)

/* NAME or DEVICE/TERMS/, perhaps with a period and perf's modifiers u, k and p. */
struct spec {
	char name[SPEC_SIZE]; /* all but the period and the modifiers */
	char device[SPEC_SIZE]; /* "" for a NAME */
	char terms[SPEC_SIZE];
	char modifiers[8];
	uint64_t period; /* 0 if not given */
};

int spec_parse(const char *text, struct spec *spec, struct error *error);

/* Names are the same whatever their letter case, and with `_` for `-`. */
bool spec_same_name(const char *a, const char *b);

/* Sets attr's config fields from terms such as "event=0xd1,umask=0x20" or "mem-loads". */
int spec_apply_terms(const struct pmu_device *device, const char *terms,
		     struct perf_event_attr *attr, struct error *error);
