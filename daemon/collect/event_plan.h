/* Which events to sample: the `events` setting, less what this host turns out not to have. */
#pragma once

#include "config/config.h"
#include "model/event_list.h"
#include "pmu/pmu.h"

struct event_plan {
	struct event_list list;
	struct pmu_event events[MAX_EVENTS]; /* by the list's indexes */
};

/* Opens each event once to try it. One that the user named and the host lacks is an error. */
int event_plan_make(struct event_plan *plan, const struct config *config, struct error *error);
/* Opens nothing, so it needs no privilege. -EOPNOTSUPP if the setting is sound but not for here. */
int event_plan_check(const char *setting, struct error *error);
/* The setting with its names spelled as reports show them. The caller frees it. */
char *event_plan_respell(const char *setting);
