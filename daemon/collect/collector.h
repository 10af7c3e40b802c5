/* The collector's loop: drains BPF each second, and handles the server's few requests. */
#pragma once

#include "collect/cpu_budget.h"
#include "count/counting.h"
#include "ipc/stall_watch.h"

/* The collector pings the server, which checks the other roles, and then notifies systemd. */
struct watchdog {
	struct stall_watch server;
	unsigned int ask_every; /* seconds */
	unsigned int ask_in;
	bool awaits_answer;
};

struct collector {
	struct outbox outbox; /* its socket is the one to the server */
	struct problems problems;
	struct watchdog watchdog;
	struct sampling sampling;
	struct perf_events *events;
	struct cpu_budget budget;
	struct count_context counting;
	int proc; /* /proc */
	int signals; /* a signalfd: SIGCHLD is a failure, and any but SIGHUP an order to stop */

	void (*on_hangup)(void *context);
	void (*each_second)(void *context);
	void *context;

	int64_t second; /* of the last tick, on the wall clock */
	int64_t ticked_at;
	int64_t watched_second; /* of the last watchdog turn; those go on if the outbox is full */
};

/* Sets up the watchdog, with times that fit WatchdogSec= if there is one. */
void collector_watch_server(struct collector *collector, pid_t server);
/* Runs until it is told to stop (0) or another role fails, then sends the last of its counts. */
int collector_run(struct collector *collector, struct error *error);
