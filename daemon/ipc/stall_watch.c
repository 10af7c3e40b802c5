#include "ipc/stall_watch.h"

#include "common/procfs.h"

static const struct {
	const char *name;
	const char *cost;
	unsigned int effects;
	unsigned int patience_when_running; /* a multiple */
} roles[] = {
	[WATCHED_COLLECTOR] = { "collector", "no new samples come in", SPOILS_SAMPLES, 6 },
	[WATCHED_OPENER] = { "opener", "new programs get no names", SPOILS_NAMES, 6 },
	[WATCHED_INSPECTOR] = { "inspector", "new programs get no names, and no code can be shown",
				SPOILS_NAMES, 6 },
	/* Rolling up a large database on a slow disk is one long task. */
	[WATCHED_WRITER] = { "writer", "samples are kept only in memory", SPOILS_SAMPLES, 60 },
	/* systemd's watchdog goes unnotified meanwhile, so log before that expires. */
	[WATCHED_SERVER] = { "server", "no request is answered and nothing is stored", 0, 2 },
};

static const char *cause_and_remedy(char state)
{
	switch (state) {
	case 'T':
		return "It was stopped by a signal: send it SIGCONT";
	case 't':
		return "A debugger holds it: detach that";
	case 'D':
		return "It is stuck in the kernel: check the host's disks and mounts";
	default:
		return "Restart the daemon";
	}
}

void stall_watch_wait(struct stall_watch *watch)
{
	g_autofree char *status = NULL;
	const char *state;
	uint64_t switches;

	/* The first second may only mean that the watcher woke before the role did. */
	if (watch->has_stalled || ++watch->waited < 2)
		return;
	status = procfs_read(watch->proc, "%d/status", watch->thread);
	state = procfs_field_text(status, "State");
	switches = procfs_field(status, "voluntary_ctxt_switches") +
		   procfs_field(status, "nonvoluntary_ctxt_switches");
	watch->motionless =
		*state == 'R' || switches != watch->switches ? 0 : watch->motionless + 1;
	watch->switches = switches;
	if (watch->motionless + 1 < watch->patience &&
	    watch->waited < watch->patience * roles[watch->role].patience_when_running)
		return;
	watch->has_stalled = true;
	problems_raise(watch->problems, PROBLEM_STALLED, roles[watch->role].name,
		       roles[watch->role].effects,
		       "The daemon's %s (%s %d) has stalled, so %s. %s.", roles[watch->role].name,
		       watch->role == WATCHED_WRITER ? "thread" : "pid", watch->thread,
		       roles[watch->role].cost, cause_and_remedy(*state));
}

void stall_watch_hear(struct stall_watch *watch)
{
	if (watch->has_stalled) {
		g_autofree char *news =
			g_strdup_printf("the %s has resumed", roles[watch->role].name);

		problems_clear(watch->problems, PROBLEM_STALLED, roles[watch->role].name, news);
	}
	watch->waited = watch->motionless = 0;
	watch->has_stalled = false;
}
