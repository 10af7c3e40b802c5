/* What an event means, as every report states it. Plain data, so it crosses between roles as is. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CLOCK_EVENT "cpu-clock"
/* Counted for each process rather than sampled. No event that a user can name ends this way. */
#define COUNTED_CYCLES "cycles:count"
#define COUNTED_INSTRUCTIONS "instructions:count"

/* These numbers are stored. */
enum event_source {
	EVENT_HARDWARE,
	EVENT_SOFTWARE,
	EVENT_ESTIMATE, /* derived from the samples of cpu-clock */
};

/* What an event's samples tell. Code asks for one of these, and never for an event's name. */
enum event_trait {
	EVENT_ABOUT_DATA = 1 << 0, /* an access to data causes it, as far as is known */
	EVENT_CONTENTION = 1 << 1, /* a load found its line modified in another core */
	EVENT_STORES = 1 << 2,
	EVENT_MEMORY_WAIT = 1 << 3, /* daemon/mem_wait/ estimates it */
	EVENT_ABOUT_CODE = 1 << 4, /* fetching instructions causes it */
	EVENT_CODE_MISSES = 1 << 5, /* it counts the fetches that missed L1I or the TLB */
	EVENT_EXECUTION = 1 << 6, /* it falls wherever code runs */
	EVENT_TIMER = 1 << 7, /* its samples land just after the instruction that took the time */
	EVENT_NEVER_ZERO = 1 << 8, /* any work that misses the caches causes some */
	EVENT_COUNTED_CYCLES = 1 << 9,
	EVENT_COUNTED_INSTRUCTIONS = 1 << 10,
	EVENT_PRIVATE_MISSES = 1 << 11, /* each is an access that missed the private caches */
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

	/* The rest is not stored: pmu_classify() works it out from the members above. */
	uint32_t traits; /* enum event_trait */
	/* Of several events, a report takes the one whose preference is highest. 0 is none. */
	uint8_t preference;
	uint8_t code_preference; /* for the reports about the layout of code */
};

/* An event that has any of these traits is an estimate. */
#define EVENT_ESTIMATED EVENT_MEMORY_WAIT

/* Whether it has any of these traits. */
static inline bool event_is(const struct event *event, unsigned int traits)
{
	return event->traits & traits;
}

static inline bool event_is_counted(const struct event *event)
{
	return event_is(event, EVENT_COUNTED_CYCLES | EVENT_COUNTED_INSTRUCTIONS);
}

/* What an event is doing while the daemon is not paused. */
enum event_state {
	EVENT_COUNTING,
	EVENT_WAITING, /* a hardware event with no count yet, and too little work to judge it by */
	EVENT_DEAD, /* it opened, but has counted nothing through real work */
	EVENT_STARVED, /* it has not had a counter lately */
};
