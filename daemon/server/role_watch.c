#include "server/role_watch.h"

#include <signal.h>

#include "ipc/loop.h"
#include "ipc/stall_watch.h"

/* Ticks can be less than a second apart: on request, or when catching up after a delay. */
#define MIN_CHECK_INTERVAL (800 * NS_PER_MS)
#define TICK_IS_LATE (&(struct timeval){ .tv_sec = 1, .tv_usec = 500000 })
#define BLOCKED_ANSWERS 2

/* A process that answers MESSAGE_PING. */
struct helper {
	struct link *link;
	struct stall_watch stall;
	bool owes_answer;
};

struct role_watch {
	struct server *server;
	struct loop_event *no_tick;
	int64_t checked_at;
	struct stall_watch collector;
	struct helper opener;
	struct helper inspector;
	unsigned int blocked_answers;
	struct stall_watch writer;
	uint64_t writes;
	bool ignores_abort;
};

static void ping(struct helper *helper)
{
	if (!helper->owes_answer)
		link_send(helper->link, MESSAGE_PING, NULL, 0);
	helper->owes_answer = true;
}

static void hear(struct helper *helper)
{
	helper->owes_answer = false;
	stall_watch_hear(&helper->stall);
}

static void on_inspector(void *helper, struct packet *packet)
{
	if (packet)
		hear(helper);
}

/* systemd's watchdog aborts every process. If another role stalled, stay to store the samples. */
static void update_abort_handling(struct role_watch *watch)
{
	bool blameless = !watch->writer.has_stalled &&
			 (watch->collector.has_stalled || watch->opener.stall.has_stalled ||
			  watch->inspector.stall.has_stalled);

	if (blameless != watch->ignores_abort)
		signal(SIGABRT, blameless ? SIG_IGN : SIG_DFL);
	watch->ignores_abort = blameless;
}

static void check_roles(struct role_watch *watch)
{
	struct pool_progress writing = history_writer_progress(watch->server->history);

	watch->checked_at = clock_monotonic();
	if (watch->opener.owes_answer)
		stall_watch_wait(&watch->opener.stall);
	if (watch->inspector.owes_answer)
		stall_watch_wait(&watch->inspector.stall);
	watch->writer.thread = writing.thread;
	if (writing.backlog && writing.finished == watch->writes)
		stall_watch_wait(&watch->writer);
	else
		stall_watch_hear(&watch->writer);
	watch->writes = writing.finished;
	update_abort_handling(watch);
}

static void on_no_tick(int unused G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *argument)
{
	struct role_watch *watch = argument;

	stall_watch_wait(&watch->collector);
	check_roles(watch);
	event_add(watch->no_tick, &(struct timeval){ 1, 0 });
}

static void answer_collector(struct role_watch *watch)
{
	bool all_is_well = !watch->opener.stall.has_stalled &&
			   !watch->inspector.stall.has_stalled && !watch->writer.has_stalled;

	link_send(watch->server->resolving.collector, MESSAGE_ALIVE, &all_is_well,
		  sizeof(all_is_well));
	ping(&watch->opener);
	ping(&watch->inspector);
}

void role_watch_hear_collector(struct role_watch *watch, const struct packet *packet)
{
	stall_watch_hear(&watch->collector);
	if (packet->type == MESSAGE_PING)
		answer_collector(watch);
	if (packet->type != MESSAGE_TICK)
		return;
	if (((const struct tick_message *)packet->data)->flags & TICK_IS_LAST) {
		event_del(watch->no_tick);
		return;
	}
	if (clock_monotonic() - watch->checked_at > MIN_CHECK_INTERVAL)
		check_roles(watch);
	event_add(watch->no_tick, TICK_IS_LATE);
}

/* Any user's FUSE mount can block every open, so this is reported but causes no restart. */
static void check_opens(struct role_watch *watch, bool can_open)
{
	struct problems *problems = &watch->server->health.problems;

	watch->blocked_answers = can_open ? 0 : watch->blocked_answers + 1;
	if (watch->blocked_answers >= BLOCKED_ANSWERS)
		problems_raise(problems, PROBLEM_OPENS_HANG, "", SPOILS_NAMES,
			       "Every thread of the daemon's opener is waiting for a file, so new "
			       "programs get no names. Look for a FUSE or NFS mount that does not "
			       "answer.");
	else
		problems_clear(problems, PROBLEM_OPENS_HANG, "", "the opener opens files again");
}

void role_watch_hear_opener(struct role_watch *watch, const struct packet *packet)
{
	/* These also show that its loop runs, and many of them can delay its answer to the ping. */
	if (packet->type == MESSAGE_FILE_SEEN)
		stall_watch_hear(&watch->opener.stall);
	if (packet->type != MESSAGE_ALIVE)
		return;
	hear(&watch->opener);
	check_opens(watch, *(const bool *)packet->data);
}

static struct stall_watch watch_for(struct server *server, enum watched_role role, pid_t thread,
				    unsigned int patience)
{
	return (struct stall_watch){ .role = role,
				     .thread = thread,
				     .patience = patience,
				     .proc = server->setup->proc,
				     .problems = &server->health.problems };
}

struct role_watch *role_watch_create(struct server *server, const struct started_message *started)
{
	const struct server_setup *setup = server->setup;
	struct role_watch *watch = g_new(struct role_watch, 1);
	unsigned int patience = started->stall_patience;

	*watch = (struct role_watch){
		.server = server,
		.no_tick = event_new(server->base, -1, 0, on_no_tick, watch),
		.collector = watch_for(server, WATCHED_COLLECTOR, setup->collector_pid, patience),
		.opener.link = server->resolving.opener,
		.opener.stall = watch_for(server, WATCHED_OPENER, started->opener_pid, patience),
		.inspector.link = link_create(server->base, setup->inspector, on_inspector,
					      &watch->inspector),
		.inspector.stall =
			watch_for(server, WATCHED_INSPECTOR, setup->inspector_pid, patience),
		.writer = watch_for(server, WATCHED_WRITER, 0, patience),
	};
	event_add(watch->no_tick, TICK_IS_LATE);
	return watch;
}

void role_watch_destroy(struct role_watch *watch)
{
	link_destroy(watch->inspector.link);
	event_free(watch->no_tick);
	g_free(watch);
}
