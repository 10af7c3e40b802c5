#include "analysis/change.h"

#include <math.h>

/* The normal distribution's two-sided 99% point. */
#define Z_99 2.576
/* Runs on a real machine differ by this much, however many samples there are. */
#define DRIFT 0.01

/* The rate that one sample stands for. */
static double grain(const struct measure *measure)
{
	double period =
		measure->samples ? (double)measure->value / measure->samples : measure->period;

	return period / measure->seconds;
}

/* Wilson's interval for the target's part of all the samples, turned into a ratio of rates. */
static void bound_ratio(const struct measure *base, const struct measure *target,
			struct change *change)
{
	double count = base->samples + target->samples;
	double spread = (double)base->samples * target->samples / count;
	double z = Z_99 * sqrt(1 + DRIFT * DRIFT * spread);
	double middle = (target->samples + z * z / 2) / (count + z * z);
	double half = z * sqrt(spread + z * z / 4) / (count + z * z);
	double scale = grain(target) / grain(base);

	change->ratio_low = scale * (middle - half) / (1 - middle + half);
	change->ratio_high = scale * (middle + half) / (1 - middle - half);
}

/* If nothing had changed, both sides would be Poisson counts at their pooled rate. */
struct change change_between(const struct measure *base, const struct measure *target)
{
	struct change change = { .base_rate = base->value / base->seconds,
				 .target_rate = target->value / target->seconds,
				 .ratio_low = NAN,
				 .ratio_high = NAN };
	double pooled = (base->value + target->value) / (base->seconds + target->seconds);
	double variance = pooled * (grain(base) + grain(target)) + pow(DRIFT * pooled, 2);

	/* Counts come in whole samples, which matters when they are few. */
	change.margin = Z_99 * sqrt(variance) + fmax(grain(base), grain(target)) / 2;
	change.significant = fabs(change.target_rate - change.base_rate) > change.margin;
	if (base->samples && target->samples)
		bound_ratio(base, target, &change);
	return change;
}
