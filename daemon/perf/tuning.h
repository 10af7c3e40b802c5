/* The periods that bring events toward the wanted rate, and keep them out of step with programs. */
#pragma once

#include "pmu/pmu.h"

/* So many interrupts on a CPU are too many to leave until the next tick. */
unsigned int tuning_burst(unsigned int rate);
/* Whether `seen` interrupts on a CPU in `elapsed` nanoseconds are enough to judge its period by. */
bool tuning_is_due(uint64_t seen, int64_t elapsed, unsigned int rate);
uint64_t tuning_next_period(const struct pmu_event *event, uint64_t period, uint64_t seen,
			    int64_t elapsed, unsigned int rate);

/* A timer's period, a little to one side of a second over `rate`. `chance` is from 0 to 1. */
uint64_t tuning_timer_period(unsigned int rate, double chance);
/* How long to keep such a period. It ends at any point in a second alike. */
int64_t tuning_timer_span(unsigned int rate, double chance);
