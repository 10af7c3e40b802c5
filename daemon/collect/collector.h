/* The collector's loop: drains BPF each second and obeys the server's few requests. */
#pragma once

#include "collect/perf_events.h"
#include "collect/watchdog.h"
#include "count/counting.h"

struct collector {
	struct outbox outbox; /* its socket is the one to the server */
	struct problems problems;
	struct watchdog watchdog;
	struct sampling *sampling;
	struct perf_events *events;
	struct counting *counting;
	int proc; /* /proc */
	int signals; /* a signalfd: SIGCHLD is a failure, and any but SIGHUP an order to stop */

	void (*on_hangup)(void *context);
	void (*each_second)(void *context);
	void *context;

	int64_t second; /* of the last tick, on the wall clock */
	int64_t ticked_at;
	int64_t watched_second; /* unlike ticks, the watch goes on while the outbox is full */
};

/* Runs until it is told to stop (0) or another role fails, then sends the last of its counts. */
int collector_run(struct collector *collector, struct error *error);
