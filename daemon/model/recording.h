/* A finished recording, on its way to the store. */
#pragma once

#include "model/batch.h"
#include "model/event.h"

/* cpu-clock, and the chosen event if that is another. */
#define RECORDING_MAX_EVENTS 2

struct recording {
	char *name;
	uint32_t owner;
	uint32_t rate;
	int64_t start;
	int64_t end;
	unsigned int event_count; /* the last is the chosen one */
	struct event events[RECORDING_MAX_EVENTS];
	int64_t lost[RECORDING_MAX_EVENTS];
	int64_t shortened; /* once stored: samples whose stacks lost their outer callers */
	GArray *samples; /* struct sample, by their exact times; `event` indexes `events` */
};
