/*
 * Decides when another role has stalled. It counts the seconds in which the watcher itself ran, so
 * no time passes while the whole daemon is frozen or the host is suspended.
 */
#pragma once

#include <sys/types.h>

#include "ipc/problems.h"

enum watched_role {
	WATCHED_COLLECTOR,
	WATCHED_OPENER,
	WATCHED_INSPECTOR,
	WATCHED_WRITER,
	WATCHED_SERVER,
};

struct stall_watch {
	enum watched_role role;
	pid_t thread;
	unsigned int patience; /* in seconds; a thread that still runs gets several times this */
	int proc;
	struct problems *problems;

	unsigned int waited;
	unsigned int motionless; /* seconds in which it was not scheduled */
	uint64_t switches;
	bool has_stalled;
};

/* Call for each second in which the role has not answered. */
void stall_watch_wait(struct stall_watch *watch);
/* Call when the role shows any activity. */
void stall_watch_hear(struct stall_watch *watch);
