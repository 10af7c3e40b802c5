/* The parts of the server, for the methods that run on its event loop. That thread only. */
#pragma once

#include "query/query.h"
#include "resolve/resolver.h"
#include "server/cgroup_watch.h"
#include "server/cost_meter.h"
#include "server/history.h"
#include "server/server.h"

struct seal {
	struct call *call; /* NULL unless one is under way */
	struct seal_write write;
};

struct server {
	const struct server_setup *setup;
	struct event_base *base;
	int wake; /* an eventfd, which another thread writes to when it has finished a task */
	struct resolver_context resolving;
	struct query_context context;
	struct health health;
	struct cgroup_watch cgroup_watch;
	struct cost_meter cost_meter;
	struct resolver *resolver;
	struct history *history;
	struct calls *calls;
	struct scrapes *scrapes; /* NULL without --metrics */
	GPtrArray *recordings;
	uint32_t last_recording;
	GQueue marks, pauses; /* calls that wait for the collector */
	struct seal seal;
	GHashTable *marks_spent_until; /* by uid: when that user's allowance will be full again */
	struct clients *clients; /* NULL until sampling has begun */
	struct role_watch *role_watch; /* likewise */

	int64_t stop_by;
	struct loop_event *stop_timer;
};
