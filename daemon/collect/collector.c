#include "collect/collector.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "common/clock.h"
#include "ipc/messages.h"
#include "ipc/packet.h"

/* A tick that comes this soon after a whole second is given that second as its time. */
#define ON_TIME (100 * NS_PER_MS)
#define LAST_FLUSH_MS 10000
#define REQUESTS_A_TURN 64
/* In seconds. The first stands in for WatchdogSec= if that is not set. */
#define USUAL_WATCHDOG_LIMIT 30
#define LEAST_PATIENCE 3

void collector_watch_server(struct collector *collector, pid_t server)
{
	uint64_t limit_us = 0, limit = USUAL_WATCHDOG_LIMIT;

	if (sd_watchdog_enabled(0, &limit_us) > 0)
		limit = limit_us / G_USEC_PER_SEC;
	collector->watchdog = (struct watchdog){
		.server = { .role = WATCHED_SERVER,
			    .thread = server,
			    .patience = CLAMP(limit / 3, LEAST_PATIENCE, UINT16_MAX),
			    .proc = collector->proc,
			    .problems = &collector->problems },
		.ask_every = CLAMP(limit, 6, USUAL_WATCHDOG_LIMIT) / 6,
	};
}

/* Once a second. */
static void watchdog_turn(struct watchdog *watchdog, struct outbox *to_server)
{
	if (watchdog->awaits_answer) {
		stall_watch_wait(&watchdog->server);
	} else if (watchdog->ask_in > 1) {
		watchdog->ask_in--;
	} else {
		outbox_post(to_server, MESSAGE_PING, NULL, 0);
		watchdog->awaits_answer = true;
		watchdog->ask_in = watchdog->ask_every;
	}
}

static void tick(struct collector *collector, uint32_t flags)
{
	struct tick_message message = { .end = clock_wall(), .flags = flags };
	int64_t now = clock_monotonic();

	if (message.end / NS_PER_S != collector->second && !flags &&
	    message.end % NS_PER_S < ON_TIME)
		message.end -= message.end % NS_PER_S;
	collector->second = message.end / NS_PER_S;
	message.duration = now - collector->ticked_at;
	collector->ticked_at = now;
	perf_events_tick(collector->events, &message);
	sampling_drain_counts(&collector->sampling, perf_events_scale, collector->events, &message);
	cpu_budget_tick(&collector->budget, &message);
	outbox_post(&collector->outbox, MESSAGE_TICK, &message, sizeof(message));
}

static bool pause_for(struct collector *collector, int64_t duration)
{
	if (duration < 0 || duration > LONGEST_PAUSE)
		return false;
	perf_events_pause(collector->events, duration);
	tick(collector, TICK_ANSWERS_PAUSE);
	return true;
}

/* Returns whether the request was one of the list, and well formed. */
static bool handle_request(struct collector *collector, struct packet *request)
{
	switch (request->type) {
	case MESSAGE_ALIVE:
		if (request->size != sizeof(bool))
			return false;
		collector->watchdog.awaits_answer = false;
		if (request->data[0])
			sd_notify(0, "WATCHDOG=1");
		return true;
	case MESSAGE_TICK_NOW:
		tick(collector, TICK_WAS_ASKED_FOR);
		return true;
	case MESSAGE_COST:
		return cpu_budget_take_cost(&collector->budget, request);
	case MESSAGE_RECORD:
	case MESSAGE_COUNT:
		return counting_serve(&collector->counting, request);
	case MESSAGE_PAUSE:
		return request->size == sizeof(int64_t) &&
		       pause_for(collector, *(const int64_t *)request->data);
	default:
		return sampling_take_request(&collector->sampling, request);
	}
}

static int read_requests(struct collector *collector, struct error *error)
{
	g_autofree struct packet *request = g_new(struct packet, 1);

	for (int i = 0; i < REQUESTS_A_TURN; i++) {
		int result = packet_receive(collector->outbox.socket, request, MSG_DONTWAIT);
		bool valid;

		if (result == -EAGAIN)
			break;
		if (result < 0)
			return error_set(error, EPIPE, "the server process has ended");
		valid = handle_request(collector, request);
		packet_close_fds(request);
		if (!valid)
			return error_set(error, EBADMSG, "the server sent a bad message (type %u)",
					 request->type);
	}
	return 0;
}

/* 1 to stop. */
static int read_signal(struct collector *collector, struct error *error)
{
	struct signalfd_siginfo signal;

	if (read(collector->signals, &signal, sizeof(signal)) != sizeof(signal))
		return 0;
	if (signal.ssi_signo == SIGHUP) {
		collector->on_hangup(collector->context);
		return 0;
	}
	if (signal.ssi_signo != SIGCHLD)
		return 1;
	if (signal.ssi_code != CLD_EXITED && signal.ssi_code != CLD_KILLED &&
	    signal.ssi_code != CLD_DUMPED)
		return 0;
	return error_set(error, ECHILD, "the daemon's process %u has ended (%s %d)", signal.ssi_pid,
			 signal.ssi_code == CLD_EXITED ? "status" : "signal", signal.ssi_status);
}

static void tick_on_time(struct collector *collector)
{
	int64_t began = clock_thread();

	tick(collector, 0);
	outbox_flush(&collector->outbox);
	cpu_budget_charge(&collector->budget, began);
}

static void drain_between_ticks(struct collector *collector)
{
	int64_t began = clock_thread();

	if (sampling_drain_records(&collector->sampling))
		perf_events_retune(collector->events);
	outbox_flush(&collector->outbox);
	cpu_budget_charge(&collector->budget, began);
}

static int wait_and_serve(struct collector *collector, int64_t timeout, struct error *error)
{
	struct outbox *outbox = &collector->outbox;
	struct pollfd waits[] = {
		{ collector->signals, POLLIN, 0 },
		{ outbox->socket, POLLIN | (outbox->packets.length ? POLLOUT : 0), 0 },
		{ outbox_is_full(outbox) ? -1 : collector->sampling.ring_alarm, POLLIN, 0 },
	};
	struct timespec wait = { timeout / NS_PER_S, timeout % NS_PER_S };

	if (ppoll(waits, G_N_ELEMENTS(waits), &wait, NULL) <= 0)
		return 0;
	if (waits[0].revents)
		return read_signal(collector, error);
	/* A server that is working through a backlog has not stalled. */
	if (waits[1].revents && !(waits[1].revents & POLLHUP))
		stall_watch_hear(&collector->watchdog.server);
	if (waits[2].revents)
		drain_between_ticks(collector);
	return waits[1].revents & ~POLLOUT ? read_requests(collector, error) : 0;
}

static void finish(struct collector *collector)
{
	struct pollfd writable = { collector->outbox.socket, POLLOUT, 0 };

	sd_notify(0, "STOPPING=1");
	tick(collector, TICK_IS_LAST);
	while (outbox_flush(&collector->outbox) == 0 && collector->outbox.packets.length)
		if (poll(&writable, 1, LAST_FLUSH_MS) <= 0)
			break;
}

int collector_run(struct collector *collector, struct error *error)
{
	int result = 0;

	collector->ticked_at = clock_monotonic();
	collector->second = clock_wall() / NS_PER_S;
	sd_notify(0, "READY=1");
	while (result == 0) {
		int64_t until_varied = perf_events_vary(collector->events);
		int64_t now = clock_wall();

		if (now / NS_PER_S != collector->second && !outbox_is_full(&collector->outbox)) {
			tick_on_time(collector);
			continue;
		}
		if (now / NS_PER_S != collector->watched_second) {
			collector->watched_second = now / NS_PER_S;
			watchdog_turn(&collector->watchdog, &collector->outbox);
			collector->each_second(collector->context);
		}
		outbox_flush(&collector->outbox); /* a broken socket shows when it is read */
		result = wait_and_serve(collector, MIN(NS_PER_S - now % NS_PER_S, until_varied),
					error);
	}
	finish(collector);
	return MIN(result, 0);
}
