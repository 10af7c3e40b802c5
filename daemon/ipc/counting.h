/*
 * Exact counts, as the server asks them of the collector. MESSAGE_COUNT carries a counting_request
 * and two descriptors: one end of a new packet socket, and the caller's connection, from which the
 * collector learns for itself who is asking. All else passes over that new socket: a
 * COUNTING_REPLY to the request and to each COUNTING_READ. Closing it closes the counters.
 */
#pragma once

#include <stddef.h>

#include "common/clock.h"
#include "common/error.h"
#include "model/reading.h"
#include "pmu/topdown.h"

#define COUNTING_MAX_EVENTS 48
#define COUNTING_MAX_DURATION (86400 * NS_PER_S)

enum counting_packet {
	COUNTING_READ = 1,
	COUNTING_REPLY,
};

enum counting_job {
	COUNTING_EVENTS,
	COUNTING_TOPDOWN,
	COUNTING_SURVEY, /* only finds out which events work */
};

struct counting_request {
	uint32_t job;
	int32_t pid; /* as the caller numbers it; 0 for the caller itself */
	int64_t duration; /* how long to count before the first reply */
	uint8_t all; /* not one process, but all that the daemon samples */
	uint8_t on_exec; /* start when the process next executes a program */
	char cpu[64]; /* survey this model instead of this host */
	char events[4096]; /* "" for the usual ones */
};

struct counting_entry {
	struct event event;
	char cannot_count[256]; /* why not; "" if it can */
	char cannot_sample[256]; /* the same, in a survey */
	char counted_as[96]; /* in a survey, the native event of a count if not that of a sample */
	bool user_only; /* the caller may not count the kernel */
	bool known_to_count; /* it read zero, but counted when the collector tested it */
	struct counter_reading total;
	struct counter_reading recent; /* since the last reply */
};

struct counting_topdown {
	struct topdown result;
	char unit[8];
	char caveat[128];
	char event_to_sample[96];
};

/* Cut short after its last entry. */
struct counting_reply {
	int32_t failure; /* an errno, and then only `error` means anything */
	struct error error;
	uint32_t job;
	int32_t pid; /* as the caller numbers it; 0 for all */
	bool never_started; /* it was to be counted from its exec, and has run no code since */
	int64_t elapsed;
	int64_t recent_elapsed;
	bool ended; /* the process has exited */
	bool may_miss_threads;
	bool had_children; /* when counting began */
	char cpu[48];
	char model[32];
	struct counting_topdown topdown;
	uint32_t entry_count;
	struct counting_entry entries[COUNTING_MAX_EVENTS];
};

static inline size_t counting_reply_size(const struct counting_reply *reply)
{
	return offsetof(struct counting_reply, entries) +
	       reply->entry_count * sizeof(struct counting_entry);
}
