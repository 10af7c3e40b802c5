#include "collect/watchdog.h"

#include <systemd/sd-daemon.h>

#include "ipc/messages.h"

#define USUAL_LIMIT 30
#define LEAST_PATIENCE 3

struct watchdog watchdog_make(pid_t server, int proc, struct problems *problems)
{
	uint64_t limit_us = 0, limit = USUAL_LIMIT;

	if (sd_watchdog_enabled(0, &limit_us) > 0)
		limit = limit_us / G_USEC_PER_SEC;
	return (struct watchdog){
		.server = { .role = WATCHED_SERVER,
			    .thread = server,
			    .patience = CLAMP(limit / 3, LEAST_PATIENCE, UINT16_MAX),
			    .proc = proc,
			    .problems = problems },
		.ask_every = CLAMP(limit, 6, USUAL_LIMIT) / 6,
	};
}

void watchdog_turn(struct watchdog *watchdog, struct outbox *to_server)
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

void watchdog_take_answer(struct watchdog *watchdog, bool all_is_well)
{
	watchdog->awaits_answer = false;
	if (all_is_well)
		sd_notify(0, "WATCHDOG=1");
}
