#include "mem_wait/judge/wait_verdict.h"

#include <glib.h>
#include <math.h>
#include <stdlib.h>

#define LIKELY_PROBES 3
#define SURE_PROBES 16
#define SURE_COMPARISONS 4000
#define REMEMBERED_PROBES 64
#define REMEMBERED_COMPARISONS 50000

/* The first fit in any core's private cache. The second is about the most that a sketch counts. */
#define RESIDENT_LINES 4096
#define COUNTABLE_LINES 10240

/* Bytes a nanosecond, from a speed too low to cause waits to about the most for one core. */
#define SLOW_SCAN 0.75
#define BRISK_SCAN 3.0
#define FAST_SCAN 5.0
#define SATURATED_SCAN 10.0

void wait_evidence_add(struct wait_evidence *sum, const struct evidence *evidence)
{
	sum->probes += evidence->probes;
	sum->far += evidence->far;
	sum->entering += evidence->entering;
	sum->ending += evidence->ending;
	sum->steady += evidence->steady;
	sum->forward += evidence->forward;
	sum->lines[0] += evidence->lines[0];
	sum->lines[1] += evidence->lines[1];
	sum->elapsed_ns += evidence->elapsed_ns;
	sum->repeats += evidence->repeats;
	sum->comparisons += evidence->comparisons;
}

/* The part of `old` that fits beside `fresh` in `room`. */
static double part_kept(double old, double fresh, double room)
{
	return old > 0 ? CLAMP((room - fresh) / old, 0, 1) : 0;
}

void wait_evidence_merge(struct wait_evidence *history, struct wait_evidence *fresh)
{
	double kept = part_kept(history->probes, fresh->probes, REMEMBERED_PROBES);

	history->probes = history->probes * kept + fresh->probes;
	history->far = history->far * kept + fresh->far;
	history->entering = history->entering * kept + fresh->entering;
	history->ending = history->ending * kept + fresh->ending;
	history->steady = history->steady * kept + fresh->steady;
	history->forward = history->forward * kept + fresh->forward;
	history->lines[0] = history->lines[0] * kept + fresh->lines[0];
	history->lines[1] = history->lines[1] * kept + fresh->lines[1];
	history->elapsed_ns = history->elapsed_ns * kept + fresh->elapsed_ns;

	/* Repeats are rare, so they are kept for longer. */
	kept = part_kept(history->comparisons, fresh->comparisons, REMEMBERED_COMPARISONS);
	history->repeats = history->repeats * kept + fresh->repeats;
	history->comparisons = history->comparisons * kept + fresh->comparisons;
	*fresh = (struct wait_evidence){ 0 };
}

/* 0 up to `low`, 1 from `high`, and a straight line between. */
static double ramp(double value, double low, double high)
{
	return CLAMP((value - low) / (high - low), 0, 1);
}

static double far_share(const struct wait_evidence *evidence)
{
	double share = ramp(evidence->far / evidence->probes, 0.1, 0.9);

	/* Among N lines, one comparison in N finds a repeat. A single repeat may be chance. */
	if (evidence->repeats > 1)
		share *= ramp(evidence->comparisons / (evidence->repeats - 1), RESIDENT_LINES,
			      COUNTABLE_LINES);
	return share;
}

enum wait_confidence wait_confidence(const struct wait_evidence *evidence)
{
	if (evidence->probes < LIKELY_PROBES)
		return WAIT_UNKNOWN;
	if (evidence->probes < SURE_PROBES)
		return WAIT_LIKELY;
	return !far_share(evidence) || evidence->comparisons >= SURE_COMPARISONS ? WAIT_SURE
										 : WAIT_LIKELY;
}

/* A scan moves one way, or, when it starts over between probes, by the same distances. */
static bool is_scan(const struct wait_evidence *evidence)
{
	double one_way = MAX(evidence->forward, evidence->far - evidence->forward);
	/* Of n addresses in no order, half are above the one before, with a variance of n / 12. */
	double beyond_chance = evidence->far / 2 + 4 * sqrt(evidence->far / 12);

	return one_way >= MAX(beyond_chance, 0.62 * evidence->far) ||
	       evidence->steady >= 0.4 * evidence->far + 2;
}

/*
 * A scan can wait only where it enters a line. Time that is not a wait falls evenly on all its
 * steps, so the probes on entering steps beyond their `fair` part are the wait.
 */
static double excess(double entering, double probes, double fair)
{
	double noise = sqrt(fair * (1 - fair) / probes);

	return ramp(entering / probes, MIN(fair + noise, 0.99), 1);
}

/* With an unknown stride, the position in the line counts only if the scan is also fast. */
static double scan_share(const struct wait_evidence *evidence)
{
	double lines = evidence->lines[evidence->forward * 2 >= evidence->far];
	double speed = lines * CACHE_LINE / MAX(evidence->elapsed_ns, 1);
	double lopsided = MAX(evidence->entering, evidence->far - evidence->entering);

	return MIN(ramp(speed, SLOW_SCAN, BRISK_SCAN), MAX(excess(lopsided, evidence->far, 0.5),
							   ramp(speed, FAST_SCAN, SATURATED_SCAN)));
}

/* The part of the time on far addresses that no prefetcher hid. */
static double exposed_share(const struct wait_evidence *evidence, const struct access_shape *shape)
{
	double fair = (double)abs(shape->stride) / CACHE_LINE;

	switch (shape->pattern) {
	case PATTERN_STRIDED:
		if (is_scan(evidence))
			return excess(evidence->entering, evidence->far, fair);
		/* Short runs at scattered places each start with a miss, anywhere in a line. */
		if (!shape->counted)
			return 1;
		return excess(evidence->entering + evidence->ending, evidence->far, fair);
	case PATTERN_UNKNOWN:
		return is_scan(evidence) ? scan_share(evidence) : 1;
	default:
		return 1;
	}
}

double wait_share(const struct wait_evidence *evidence, const struct access_shape *shape)
{
	if (evidence->far <= 0 || evidence->probes <= 0)
		return 0;
	return far_share(evidence) * exposed_share(evidence, shape);
}
