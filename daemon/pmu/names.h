/* Finding names in the catalogue. Private to this folder. */
#pragma once

#include "pmu/catalogue.h"
#include "pmu/host.h"

const struct meaning *names_find_meaning(const char *name);
/* Also knows perf's CACHE-OPs and CACHE-OP-misses, whose `found->name` is `name` itself. */
bool names_find_kernel_event(const char *name, struct kernel_event *found);
/* Whether any CPU has an event with this native name. */
bool names_is_native(const char *name);

/* Says that `name` is no event, and what it resembles. Returns -EINVAL. */
int names_unknown(const struct pmu_host *host, const char *name, struct error *error);
