#include "server/calls.h"

#include <sys/eventfd.h>

#include "common/clock.h"
#include "common/pool.h"
#include "server/clients.h"
#include "server/state.h"

#define THREADS 4
#define THREADS_FOR_ONE_USER 2
#define NO_USER ((uid_t)-1)
#define REPORT_DEADLINE (60 * NS_PER_S)

struct report {
	GList link;
	struct call *call; /* NULL if it is `own` */
	struct own_report own;
	int result;
	struct query query;
	GString *reply;
	atomic_bool done; /* the query thread has finished with it */
};

struct calls {
	struct server *server;
	struct pool *pool;
	GQueue waiting;
	GQueue running;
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

static void answer_call(struct report *report)
{
	const struct rpc_request *request = &report->call->request;
	struct query *query = &report->query;
	int result = query_run(query, request->method->report);

	report->reply = result < 0
				? rpc_failure(request->id, rpc_error_for(result), query->error.text)
				: rpc_result(request->id, query->result);
	if (query->body && report->reply) {
		g_autoptr(GString) last = g_steal_pointer(&report->reply);

		report->reply = g_string_append_len(rpc_chunks(request->id, query->body), last->str,
						    last->len);
	}
	if (query->body)
		g_string_free(g_steal_pointer(&query->body), TRUE);
}

/* On a query thread. */
static void run_report(void *task, void *context)
{
	struct report *report = task;
	struct calls *calls = context;
	struct query *query = &report->query;

	query->result = json_object_new_object();
	if (report->call)
		answer_call(report);
	else
		report->result = query_run(query, report->own.run);
	g_clear_pointer(&query->result, json_object_put);
	report->done = true;
	eventfd_write(calls->server->wake, 1);
}

static void report_end(struct report *report)
{
	g_clear_pointer(&report->query.batches, g_ptr_array_unref);
	g_array_unref(report->query.caller.groups);
	if (report->call)
		call_end(report->call, report->reply);
	else
		report->own.take(report->own.context, report->result, &report->query);
	if (report->query.body)
		g_string_free(report->query.body, TRUE);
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

void calls_resume(struct calls *calls)
{
	struct server *server = calls->server;

	for (GList *link = calls->waiting.head, *next; link && calls->running.length < THREADS;
	     link = next) {
		struct report *report = link->data;

		next = link->next;
		if (!may_run(calls, report))
			continue;
		g_queue_unlink(&calls->waiting, link);
		g_queue_push_tail_link(&calls->running, link);
		report->query.batches = history_snapshot(server->history);
		report->query.health = server->health;
		report->query.now = clock_wall();
		report->query.deadline = clock_monotonic() + REPORT_DEADLINE;
		pool_push(calls->pool, report);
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
