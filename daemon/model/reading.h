/* What a counter's value and times say about the true count. */
#pragma once

#include <stdint.h>

#include "model/event.h"

/* Sums over every thread or CPU. The times are those of perf_event_open(2). */
struct counter_reading {
	uint64_t value;
	uint64_t enabled;
	uint64_t running;
};

enum reading_state {
	READING_EXACT,
	READING_SCALED, /* it took turns with other events, so it is an estimate */
	READING_NOT_COUNTED, /* it never had a turn */
	READING_DEAD, /* it had a counter, which never moved */
};

/*
 * `part` is all of `total`, or the latest interval of it. An event that is `known_to_count` on this
 * host is never dead: its zero is true.
 */
enum reading_state reading_state(const struct event *event, const struct counter_reading *part,
				 const struct counter_reading *total, bool known_to_count);
/* The part of the time that it was on a counter; 1 if the target never ran. */
double reading_coverage(const struct counter_reading *reading);
uint64_t reading_scaled(const struct counter_reading *reading);
