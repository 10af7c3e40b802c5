/* Which events to sample: the `events` setting, less what this host turns out not to have. */
#pragma once

#include "config/config.h"
#include "model/event_list.h"
#include "perf/event_probe.h"

struct event_plan {
	struct event_list list;
	struct pmu_event events[MAX_EVENTS]; /* by the list's indexes */
};

/* Tries each event, and logs what is left out. It fails if the host lacks one given by name. */
int event_plan_make(struct event_plan *plan, const struct config *config, struct error *error);
/* The same for any host, and with no log. */
int event_plan_make_for(struct event_plan *plan, const struct prober *prober, const char *setting,
			bool count_instructions, struct error *error);
/* Opens nothing, so needs no privilege. -EOPNOTSUPP if it is valid, but not on this host. */
int event_plan_check(const char *setting, struct error *error);
/* For when the kernel refuses their BPF code. A clock that served only mem-wait is then shown. */
void event_plan_drop_activity(struct event_plan *plan, const struct error *why);
void event_plan_drop_mem_wait(struct event_plan *plan, const struct error *why);
/* The setting with its names spelled as reports show them. The caller frees it. */
char *event_plan_respell(const char *setting);
