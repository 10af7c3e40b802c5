/* How well each event is being counted, in the words of `status`, of reports and of the log. */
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
