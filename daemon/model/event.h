/* What an event means, as every report states it. Plain data, so it crosses between roles as is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Counted for each process rather than sampled. No event that a user can name ends this way. */
#define COUNTED_CYCLES "cycles:count"
#define COUNTED_INSTRUCTIONS "instructions:count"

enum event_source {
	EVENT_HARDWARE,
	EVENT_SOFTWARE,
	EVENT_ESTIMATE,
};

struct event {
	char name[96]; /* as the user spelled it, less any /period=N/ */
	char native[96]; /* what is really counted: "MEM_LOAD_RETIRED.L3_MISS" */
	char description[200]; /* the same in a few plain words */
	char cpu[48]; /* the model that `config` is for, as perf spells it; "" unless hardware */
	char unit[16]; /* "ns", or the plural of what is counted: "misses", "faults" */
	uint64_t config;
	uint64_t config1;
	uint32_t source; /* enum event_source */
	bool precise; /* addresses are exact, with no skid */
	bool generic; /* the kernel's generic event, whose meaning differs between CPUs */
};

/* Whether `name` is `meaning`, with or without modifiers. */
static inline bool event_name_means(const char *name, const char *meaning)
{
	size_t length = strcspn(name, ":");

	return length == strlen(meaning) && !strncmp(name, meaning, length);
}

/* The same, for a list that ends with NULL. */
static inline bool event_name_means_any(const char *name, const char *const *meanings)
{
	while (*meanings && !event_name_means(name, *meanings))
		meanings++;
	return *meanings;
}

static inline bool event_is_counted(const struct event *event)
{
	return !strcmp(event->name, COUNTED_CYCLES) || !strcmp(event->name, COUNTED_INSTRUCTIONS);
}

/* What an event is doing while the daemon is not paused. */

enum event_state {
	EVENT_COUNTING,
	EVENT_WAITING, /* a hardware event with no count yet, and too little work to judge it by */
	EVENT_DEAD, /* it opened, but has counted nothing through real work */
	EVENT_STARVED, /* it has not had a counter lately */
};
