/* From a request to the events that it means, as far as its caller may have them. Any thread. */
#pragma once

#include "count/count_limits.h"
#include "ipc/counting.h"

/* `events` has the same indexes as the reply's entries. One with no variants is left out. */
struct count_plan {
	struct pmu_event events[COUNTING_MAX_EVENTS];
	unsigned int group_size; /* this many, from the first, form one group */
	bool optional; /* they are the default list, so one that fails is only left out */
	struct topdown_plan topdown;
};

/* Fills `plan`, and in `reply` what is known before counting. */
int count_plan_make(struct count_plan *plan, const struct pmu_host *host,
		    const struct counting_request *request, struct count_rights rights,
		    struct counting_reply *reply);

/* Notes in `entry` that its event is left out because of `error`. */
void count_plan_leave_out(struct counting_entry *entry, const struct error *error);

/* Answers a COUNTING_SURVEY, by opening each event unless it is about another model. */
int count_plan_survey(const struct pmu_host *host, const struct counting_request *request,
		      struct counting_reply *reply);
