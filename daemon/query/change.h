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

/* All in value a second. The true change lies within `margin` of the difference, 99 times in 100.
 */
struct change {
	double base_rate;
	double target_rate;
	double margin;
	bool significant;
};

struct change change_between(const struct measure *base, const struct measure *target);
