/* The collector's watch on the server, and through it systemd's on every role. */
#pragma once

#include "ipc/stall_watch.h"

struct watchdog {
	struct stall_watch server;
	unsigned int ask_every; /* seconds */
	unsigned int ask_in;
	bool awaits_answer;
};

/* Fits its times to WatchdogSec=, if there is one. */
struct watchdog watchdog_make(pid_t server, int proc, struct problems *problems);

/* Once a second. */
void watchdog_turn(struct watchdog *watchdog, struct outbox *to_server);
/* The server's MESSAGE_ALIVE. systemd is fed only if `all_is_well`. */
void watchdog_take_answer(struct watchdog *watchdog, bool all_is_well);
