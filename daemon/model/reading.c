#include "model/reading.h"

#include <string.h>

#include "common/clock.h"

/* A shorter run may well see none of a rare event. */
#define LONG_ENOUGH_TO_FIRE (10 * NS_PER_MS)

enum reading_state reading_state(const struct event *event, const struct counter_reading *part,
				 const struct counter_reading *total, bool known_to_count)
{
	/* An event that the user gave by number may not exist on this CPU. */
	bool literal = !strcmp(event->name, event->native) || strchr(event->native, '/');

	if (event->source != EVENT_HARDWARE)
		return READING_EXACT;
	if (part->enabled && !part->running)
		return READING_NOT_COUNTED;
	if (!known_to_count && !total->value &&
	    total->running > (literal ? 0 : LONG_ENOUGH_TO_FIRE))
		return READING_DEAD;
	return part->running < part->enabled ? READING_SCALED : READING_EXACT;
}

double reading_coverage(const struct counter_reading *reading)
{
	return reading->running < reading->enabled ? (double)reading->running / reading->enabled
						   : 1;
}

uint64_t reading_scaled(const struct counter_reading *reading)
{
	if (!reading->running || reading->running >= reading->enabled)
		return reading->value;
	return (unsigned __int128)reading->value * reading->enabled / reading->running;
}
