/* Whether two counts of samples show a change, or only noise. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct measure {
	int64_t samples;
	int64_t value;
	double seconds; /* the time covered, above 0 */
	double period; /* what a sample would have weighed, for when there is none */
};

/* Rates are in value a second. Chance alone keeps them within `margin`, 99 times in 100. */
struct change {
	double base_rate;
	double target_rate;
	double margin;
	bool significant;
	/* The 99% interval of the target over the base; NAN unless both have samples. */
	double ratio_low;
	double ratio_high;
};

struct change change_between(const struct measure *base, const struct measure *target);
