#include "collect/tuning.h"

#include "base/clock.h"

/* A retune throws away each CPU's progress toward its next sample, so small errors are left. */
#define TOLERANCE 1.4
/* A pause in the work must not bring on a storm of interrupts when it ends. */
#define MAX_SHRINK 4.0
#define MAX_GROWTH 64.0
#define MAX_PERIOD 0x7fffffff

uint64_t tuning_next_period(const struct pmu_event *event, uint64_t period, uint64_t seen,
			    int64_t elapsed, unsigned int rate)
{
	double wanted = (double)rate * MAX(elapsed, 1) / NS_PER_S;
	double factor = CLAMP(seen / wanted, 1 / MAX_SHRINK, MAX_GROWTH);
	uint64_t next = MIN(period * factor + 0.5, MAX_PERIOD);

	if (factor > 1 / TOLERANCE && factor < TOLERANCE)
		return period;
	next -= next % event->period_step;
	return MAX(next, MAX(event->min_period, event->period_step));
}
