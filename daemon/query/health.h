/* How the daemon is doing, as `status`, the reports' notes and the log tell it. */
#pragma once

#include "ipc/messages.h"
#include "query/profile.h"

/* On the event loop: takes in a tick, and logs an event's death. */
void event_health_update(struct health *health, const struct event_list *events,
			 const struct tick_message *tick);

/* Adds `paused_until`. */
void event_health_describe_pause(const struct health *health, json_object *out);
/* Adds `state`, `coverage`, `multiplexed` and `throttled`, and notes on what is amiss. */
void event_health_describe(struct query *query, unsigned int index, json_object *out);

/* Adds `coverage` to a report's `total`, and notes on what makes it less than it might be. */
void event_health_qualify(struct query *query, const struct profile *profile, json_object *total);
/* Notes it if mem-wait cannot time reads on this host. */
void event_note_untimed(struct query *query);

/* Adds `problems` to the result. */
void problem_notes_describe(struct query *query);
/* Notes the problems that have any of these effects, and returns whether there was one. */
bool problem_notes_add(struct query *query, unsigned int effects);
#define ALL_PROBLEMS UINT_MAX /* even those with no effects */

/* What the daemon itself uses. */
struct own_cost {
	double cpu_seconds; /* of its processes; time in BPF is charged to whatever was sampled */
	uint64_t memory_bytes; /* BPF maps included */
};

struct own_cost own_cost_measure(int proc, const struct health *health);
