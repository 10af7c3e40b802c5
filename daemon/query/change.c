#include "query/change.h"

#include <math.h>

/* The normal distribution's two-sided 99% point. */
#define Z_99 2.576
/* No two runs on a real machine are alike, however many samples there are. */
#define DRIFT 0.01

/* The rate that one sample stands for. */
static double grain(const struct measure *measure)
{
	double period =
		measure->samples ? (double)measure->value / measure->samples : measure->period;

	return period / measure->seconds;
}

/* If nothing had changed, both sides would be Poisson counts at their pooled rate. */
struct change change_between(const struct measure *base, const struct measure *target)
{
	struct change change = { base->value / base->seconds, target->value / target->seconds, 0,
				 false };
	double pooled = (base->value + target->value) / (base->seconds + target->seconds);
	double variance = pooled * (grain(base) + grain(target)) + pow(DRIFT * pooled, 2);

	/* Counts come in whole samples, which matters when they are few. */
	change.margin = Z_99 * sqrt(variance) + fmax(grain(base), grain(target)) / 2;
	change.significant = fabs(change.target_rate - change.base_rate) > change.margin;
	return change;
}
