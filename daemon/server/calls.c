#include "server/calls.h"

#include <malloc.h>
#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/pool.h"
#include "server/clients.h"
#include "server/reply.h"
#include "server/state.h"

#define THREADS 4
#define THREADS_FOR_ONE_USER 2
#define NO_USER ((uid_t)-1)
#define REPORT_DEADLINE (60 * NS_PER_S)

/* The right to use much memory (bounds/allowance.h). */
struct turn {
	atomic_bool is_taken;
	bool is_held_back; /* it is taken, but by no report */
	uid_t last_user;
};

struct report {
	GList link;
	struct call *call; /* NULL if it is `own` */
	struct own_report own;
	struct turn *turn; /* the one that it may need */
	int result;
	struct query query;
	struct reply *reply;
	atomic_bool done; /* the query thread has finished with it */
};

struct calls {
	struct server *server;
	struct pool *pool;
	GQueue waiting;
	GQueue running;
	struct turn trusted_turn;
	struct turn common_turn; /* for the server's own reports too, which anyone may set off */
};

static void call_end(struct call *call, GString *reply)
{
	struct client *client = call->client;

	rpc_request_clear(&call->request);
	g_free(call);
	if (client)
		client_answer(client, reply);
	else if (reply)
		g_string_free(reply, TRUE);
}

void call_reply(struct call *call, json_object *result)
{
	call_end(call, rpc_result(call->request.id, result));
}

void call_fail(struct call *call, int failure, const char *why)
{
	call_end(call, rpc_failure(call->request.id, rpc_error_for(failure), why));
}

void calls_fail_all(GQueue *waiting)
{
	while (waiting->length)
		call_fail(g_queue_pop_head(waiting), -ESHUTDOWN, "the daemon is stopping");
}

int call_open_channel(struct server *server, const struct call *call, uint32_t type,
		      const void *request, size_t size)
{
	int ends[2];

	if (packet_socketpair(ends) < 0)
		return -1;
	link_send_packet(server->resolving.collector,
			 &(struct packet_out){ type, request, size,
					       (int[]){ ends[1], client_socket(call->client) },
					       2 });
	close(ends[1]);
	return ends[0];
}

void call_abandon(struct call *call)
{
	call->client = NULL;
	if (call->abandon)
		call->abandon(call);
}

/* On a query thread. */
static void run_report(void *task, void *context)
{
	struct report *report = task;
	struct calls *calls = context;
	struct query *query = &report->query;

	if (report->call) {
		report->reply = reply_make(query, &report->call->request);
	} else {
		query->result = json_object_new_object();
		report->result = query_run(query, report->own.run);
		g_clear_pointer(&query->result, json_object_put);
	}
	if (query->allowance.has_turn)
		malloc_trim(0);
	report->done = true;
	eventfd_write(calls->server->wake, 1);
}

static void report_end(struct report *report)
{
	struct call *call = report->call;

	g_array_unref(report->query.caller.groups);
	if (call && call->client && report->reply)
		client_send_reply(call->client, g_steal_pointer(&report->reply));
	if (call)
		call_end(call, NULL);
	else
		report->own.take(report->own.context, report->result, &report->query);
	g_clear_pointer(&report->reply, reply_destroy);
	g_clear_pointer(&report->query.body, spool_destroy);
	json_object_put(report->own.params);
	g_free(report);
}

/* The last free thread is reserved for trusted callers. */
static bool may_run(const struct calls *calls, const struct report *report)
{
	const struct caller *caller = &report->query.caller;
	unsigned int own = 0;

	if (report->call && !report->call->client)
		return true;
	for (const GList *link = calls->running.head; link; link = link->next)
		own += ((const struct report *)link->data)->query.caller.uid == caller->uid;
	if (!report->call)
		return !own && calls->running.length < THREADS - 1;
	return own < THREADS_FOR_ONE_USER &&
	       calls->running.length < THREADS - (caller->trusted ? 0U : 1U) &&
	       !client_user_is_behind(report->call->client);
}

static void run(struct calls *calls, struct report *report)
{
	struct server *server = calls->server;

	g_queue_unlink(&calls->waiting, &report->link);
	g_queue_push_tail_link(&calls->running, &report->link);
	report->done = false;
	report->query.batches = history_snapshot(server->history);
	report->query.health = server->health;
	report->query.now = clock_wall();
	report->query.deadline = clock_monotonic() + REPORT_DEADLINE;
	pool_push(calls->pool, report);
}

static bool waits_for_turn(const struct report *report)
{
	return report->query.allowance.needs_turn && !report->query.abandoned;
}

/* No user has two turns in a row while another waits. After that, the server goes first. */
static int claim_to_turn(const struct report *report)
{
	return 2 * (report->query.caller.uid != report->turn->last_user) + !report->call;
}

/* While much is unread, another large reply would have a reader dropped, so the turn is held back.
 */
static void give_turn(struct calls *calls, struct turn *turn)
{
	const struct clients *clients = calls->server->clients;
	bool behind = clients && clients_are_behind(clients, turn == &calls->trusted_turn);
	struct report *next = NULL;

	if (turn->is_taken && !turn->is_held_back)
		return;
	for (GList *link = calls->waiting.head; link && calls->running.length < THREADS;
	     link = link->next) {
		struct report *report = link->data;

		if (report->turn == turn && waits_for_turn(report) && !(behind && report->call) &&
		    may_run(calls, report) &&
		    (!next || claim_to_turn(report) > claim_to_turn(next)))
			next = report;
	}
	if (!turn->is_held_back && (!(next || behind) || atomic_exchange(&turn->is_taken, true)))
		return;
	turn->is_held_back = behind && !next;
	turn->is_taken = behind || next;
	if (next) {
		next->query.allowance.has_turn = true;
		run(calls, next);
	}
}

void calls_resume(struct calls *calls)
{
	give_turn(calls, &calls->trusted_turn);
	give_turn(calls, &calls->common_turn);
	for (GList *link = calls->waiting.head, *next; link && calls->running.length < THREADS;
	     link = next) {
		next = link->next;
		if (!waits_for_turn(link->data) && may_run(calls, link->data))
			run(calls, link->data);
	}
}

static void end_done(struct calls *calls)
{
	for (GList *link = calls->running.head, *next; link; link = next) {
		struct report *report = link->data;

		next = link->next;
		if (!report->done)
			continue;
		g_queue_unlink(&calls->running, link);
		g_clear_pointer(&report->query.batches, g_ptr_array_unref);
		if (report->query.allowance.has_turn) {
			report->turn->last_user = report->query.caller.uid;
			report->turn->is_held_back = true;
		}
		if (waits_for_turn(report))
			g_queue_push_tail_link(&calls->waiting, link);
		else
			report_end(report);
	}
}

void calls_answer_finished(struct calls *calls)
{
	end_done(calls);
	calls_resume(calls);
}

static void abandon_report(struct call *call)
{
	((struct report *)call->context)->query.abandoned = true;
}

static void enqueue(struct calls *calls, struct report *report)
{
	report->link.data = report;
	report->query.context = &calls->server->context;
	report->turn = report->call && report->query.caller.trusted ? &calls->trusted_turn
								    : &calls->common_turn;
	report->query.allowance.turn = &report->turn->is_taken;
	g_queue_push_tail_link(&calls->waiting, &report->link);
	calls_resume(calls);
}

static void start_report(struct calls *calls, struct call *call)
{
	struct report *report = g_new0(struct report, 1);

	report->call = call;
	report->query.params = call->request.params;
	report->query.caller = call->client->caller;
	g_array_ref(report->query.caller.groups);
	call->abandon = abandon_report;
	call->context = report;
	enqueue(calls, report);
}

void calls_start_own(struct calls *calls, const struct own_report *own)
{
	struct report *report = g_new0(struct report, 1);

	report->own = *own;
	report->result = error_set(&report->query.error, ECANCELED, "the daemon is stopping");
	report->query.params = own->params;
	report->query.caller = (struct caller){ .uid = NO_USER,
						.groups = g_array_new(FALSE, FALSE, sizeof(gid_t)),
						.trusted = true };
	enqueue(calls, report);
}

void calls_start(struct calls *calls, struct client *client, struct rpc_request *request)
{
	const struct method *method = request->method;
	struct call *call = g_new0(struct call, 1);
	struct error error;

	call->request = *request;
	call->client = client;
	*request = (struct rpc_request){ 0 };
	client->call = call;
	if (method->callers == TRUSTED && !client->caller.trusted) {
		error_format(&error, "only root and the cachemon group may %s", method->name);
		call_fail(call, -EPERM, error.text);
	} else if (method->report) {
		start_report(calls, call);
	} else {
		method->action(calls->server, call);
	}
}

struct calls *calls_create(struct server *server)
{
	struct calls *calls = g_new0(struct calls, 1);

	allowance_tune_allocator();
	calls->server = server;
	calls->pool = pool_create(THREADS, run_report, calls);
	return calls;
}

void calls_destroy(struct calls *calls)
{
	pool_destroy(calls->pool);
	end_done(calls);
	while (calls->waiting.length)
		report_end(g_queue_pop_head_link(&calls->waiting)->data);
	g_free(calls);
}
