/* Chooses periods that give the wanted rate of samples, and avoid aliasing with programs. */
#pragma once

#include "pmu/pmu.h"

/* After this many interrupts on a CPU, retune at once rather than at the next tick. */
unsigned int tuning_burst(unsigned int rate);
/* Whether `seen` interrupts on a CPU in `elapsed` nanoseconds are enough to judge its period by. */
bool tuning_is_due(uint64_t seen, int64_t elapsed, unsigned int rate);
uint64_t tuning_next_period(const struct pmu_event *event, uint64_t period, uint64_t seen,
			    int64_t elapsed, unsigned int rate);

/* A timer's period, a little to one side of a second over `rate`. `chance` is from 0 to 1. */
uint64_t tuning_timer_period(unsigned int rate, double chance);
/* How long to keep such a period. The end is equally likely at any point in a second. */
int64_t tuning_timer_span(unsigned int rate, double chance);
