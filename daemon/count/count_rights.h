/* What a caller may have of the hardware's events, in a count or a recording. Any thread. */
#pragma once

#include "count/count_target.h"
#include "pmu/pmu.h"

struct count_rights {
	bool kernel; /* may watch what the hardware does in kernel mode */
	bool whole_core; /* may watch the core's other thread */
};

struct count_rights count_rights_of(const struct count_caller *caller, int proc);

/* Limits `event` to user mode if it must be, and returns 1 then. -EPERM if that is not enough. */
int count_rights_apply(struct count_rights rights, struct pmu_event *event, struct error *error);
