/* The period that brings an event toward the wanted rate. */
#pragma once

#include "pmu/pmu.h"

/* `seen` interrupts came on the busiest CPU in `elapsed` nanoseconds at `period`. */
uint64_t tuning_next_period(const struct pmu_event *event, uint64_t period, uint64_t seen,
			    int64_t elapsed, unsigned int rate);
