#include "perf/tuning.h"

#include <math.h>

#include "common/clock.h"

/* A retune throws away a CPU's progress toward its next sample, so small errors are left. */
#define TOLERANCE 1.4
/* Limited, or a period tuned during a pause would flood the CPU when the work resumes. */
#define MAX_SHRINK 4.0
#define MAX_GROWTH 64.0
#define MAX_PERIOD 0x7fffffff /* a prime */
#define SAMPLES_TO_JUDGE_BY 16

/* Against a program that repeats at the same rate, a timer slips this many cycles a second. */
#define TIMER_DRIFTS 2.0
#define TIMER_LEAST_OFFSET 0.005
#define TIMER_MOST_OFFSET 0.02
#define TIMER_SPAN_SAMPLES 256
#define TIMER_SPAN_SECONDS 4

unsigned int tuning_burst(unsigned int rate)
{
	return 2 * rate + SAMPLES_TO_JUDGE_BY;
}

bool tuning_is_due(uint64_t seen, int64_t elapsed, unsigned int rate)
{
	return seen >= tuning_burst(rate) ||
	       elapsed > MAX(NS_PER_S / 2, SAMPLES_TO_JUDGE_BY * NS_PER_S / rate);
}

static bool is_odd_prime(uint64_t number)
{
	for (uint64_t divisor = 3; divisor * divisor <= number; divisor += 2)
		if (number % divisor == 0)
			return false;
	return number % 2;
}

uint64_t tuning_next_period(const struct pmu_event *event, uint64_t period, uint64_t seen,
			    int64_t elapsed, unsigned int rate)
{
	double wanted = (double)rate * MAX(elapsed, 1) / NS_PER_S;
	double factor = CLAMP(seen / wanted, 1 / MAX_SHRINK, MAX_GROWTH);
	uint64_t next = MIN(period * factor + 0.5, MAX_PERIOD);

	if (factor > 1 / TOLERANCE && factor < TOLERANCE)
		return period;
	next -= next % event->period_step;
	next = MAX(next, MAX(event->min_period, event->period_step));
	/* A prime, or a loop with the event in several places might always be sampled at one. */
	while (event->period_step == 1 && !is_odd_prime(next))
		next++;
	return next;
}

uint64_t tuning_timer_period(unsigned int rate, double chance)
{
	double least = CLAMP(TIMER_DRIFTS / rate, TIMER_LEAST_OFFSET, TIMER_MOST_OFFSET);
	double side = 2 * chance - 1;

	return (1 + copysign(least, side) + 2 * least * side) * NS_PER_S / rate;
}

int64_t tuning_timer_span(unsigned int rate, double chance)
{
	unsigned int seconds = MAX(TIMER_SPAN_SAMPLES / rate, TIMER_SPAN_SECONDS);

	return chance * seconds * NS_PER_S;
}
