/*
 * The methods that count: stat, topdown, events, count_start, count_read and count_stop. Each
 * checks its request, passes it to the collector, and turns the reply into JSON.
 */
#include "server/actions.h"

#include <sys/socket.h>

#include "ipc/loop.h"
#include "ipc/messages.h"
#include "server/clients.h"
#include "server/count_report.h"
#include "server/state.h"

#define USUAL_TOPDOWN_DURATION (3 * NS_PER_S)

enum step {
	STEP_ONLY, /* a method that is over with one reply */
	STEP_START,
	STEP_READ,
	STEP_STOP,
};

struct count {
	struct server *server;
	int channel;
	struct loop_event *readable;
	struct count **owner; /* the client's pointer to it; NULL for a STEP_ONLY */
	struct call *call; /* which awaits the collector, or NULL */
	enum step step;
};

void count_destroy(struct count *count)
{
	if (count->owner)
		*count->owner = NULL;
	event_free(count->readable);
	close(count->channel);
	g_free(count);
}

static json_object *describe_reply(const struct count *count, const struct counting_reply *reply)
{
	const struct event_list *sampled = count->server->setup->events;
	const json_object *params = count->call->request.params;
	json_object *result;

	if (reply->job == COUNTING_SURVEY)
		return count_report_events(reply, param_given(params, for_cpu) ? NULL : sampled);
	if (count->step == STEP_START)
		return count_report_start(reply);
	if (reply->job == COUNTING_TOPDOWN && count->step == STEP_ONLY)
		return count_report_topdown(reply, sampled);
	result = count_report_stat(reply, param_get(params, since_last));
	if (reply->job == COUNTING_TOPDOWN)
		json_object_object_add(result, "topdown", count_report_topdown(reply, sampled));
	return result;
}

static void on_reply(int channel, short what G_GNUC_UNUSED, void *argument)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	struct counting_reply *reply = (void *)packet->data;
	g_autoptr(json_object) result = NULL;
	struct count *count = argument;
	struct call *call = count->call;

	if (packet_receive(channel, packet, MSG_DONTWAIT))
		reply->failure = -error_set(
			&reply->error, EPIPE,
			"counting has stopped: the daemon is ending, or is short of descriptors");
	if (!reply->failure)
		result = describe_reply(count, reply);
	count->call = NULL;
	if (reply->failure || count->step == STEP_ONLY || count->step == STEP_STOP)
		count_destroy(count);
	if (result)
		call_reply(call, result);
	else
		call_fail(call, -reply->failure, reply->error.text);
}

static void on_abandoned(struct call *call)
{
	count_destroy(call->context);
	call_reply(call, NULL);
}

static void await_reply(struct count *count, struct call *call, enum step step)
{
	count->call = call;
	count->step = step;
	call->abandon = on_abandoned;
	call->context = count;
	event_add(count->readable, NULL);
}

static int ask_collector(struct server *server, struct call *call,
			 const struct counting_request *request, enum step step,
			 struct error *error)
{
	int channel = call_open_channel(server, call, MESSAGE_COUNT, request, sizeof(*request));
	struct count *count;

	if (channel < 0)
		return error_from_errno(error, "cannot start counting");
	count = g_new0(struct count, 1);
	count->server = server;
	count->channel = channel;
	count->readable = event_new(server->base, count->channel, EV_READ, on_reply, count);
	if (step == STEP_START) {
		count->owner = &call->client->count;
		*count->owner = count;
	}
	await_reply(count, call, step);
	return 0;
}

static int copy_text(const json_object *params, const char *name, char *field, size_t size,
		     struct error *error)
{
	const char *text = json_get_text(params, name);

	if (text && !*text)
		return error_set(error, EINVAL, "%s is empty; leave it out for the default", name);
	if (text && g_strlcpy(field, text, size) >= size)
		return error_set(error, EINVAL, "%s is too long: the limit is %zu bytes", name,
				 size - 1);
	return 0;
}

static int read_params(const json_object *params, struct counting_request *request,
		       struct error *error)
{
	int64_t pid = param_get(params, pid);
	double duration = param_get(params, for) * NS_PER_S;

	request->all = param_get(params, all);
	request->on_exec = param_get(params, on_exec);
	if (param_given(params, pid) && (pid < 1 || pid > INT32_MAX))
		return error_set(error, EINVAL, "pid must be from 1 to %d", INT32_MAX);
	if (request->all && (pid || request->on_exec))
		return error_set(error, EINVAL, "all cannot go with pid or on_exec");
	if (param_given(params, for) && !(duration >= 1 && duration <= COUNTING_MAX_DURATION))
		return error_set(error, EINVAL,
				 "for must be more than 0 seconds, and a day at most");
	if (request->job == COUNTING_TOPDOWN && param_given(params, event))
		return error_set(error, EINVAL, "topdown chooses its own events; leave event out");
	request->pid = pid;
	request->duration = duration;
	return copy_text(params, PARAM_NAME(event), request->events, sizeof(request->events), error)
		       ?: copy_text(params, PARAM_NAME(for_cpu), request->cpu, sizeof(request->cpu),
				    error);
}

static void begin(struct server *server, struct call *call, enum counting_job job, enum step step)
{
	struct counting_request request = { .job = job };
	struct error error;
	int result = read_params(call->request.params, &request, &error);

	if (step == STEP_ONLY && job == COUNTING_TOPDOWN) {
		request.duration = request.duration ?: USUAL_TOPDOWN_DURATION;
		request.all = !request.pid;
	}
	if (!result && step == STEP_ONLY && job == COUNTING_EVENTS && !request.duration)
		result = error_set(&error, EINVAL,
				   "stat needs for, the seconds to count for; or use count_start");
	if (!result && step == STEP_START && call->client->count)
		result = error_set(
			&error, EALREADY,
			"this connection is counting already; call count_stop, or open another");
	result = result ?: ask_collector(server, call, &request, step, &error);
	if (result)
		call_fail(call, result, error.text);
}

static void go_on(struct call *call, enum step step)
{
	struct count *count = call->client->count;

	if (!count) {
		call_fail(call, -ENOENT, "this connection is not counting; call count_start first");
		return;
	}
	/* If this fails the channel has closed, which the wait finds out. */
	packet_send(count->channel, &(struct packet_out){ .type = COUNTING_READ }, MSG_DONTWAIT);
	await_reply(count, call, step);
}

void serve_events(struct server *server, struct call *call)
{
	begin(server, call, COUNTING_SURVEY, STEP_ONLY);
}

void serve_stat(struct server *server, struct call *call)
{
	begin(server, call, COUNTING_EVENTS, STEP_ONLY);
}

void serve_topdown(struct server *server, struct call *call)
{
	begin(server, call, COUNTING_TOPDOWN, STEP_ONLY);
}

void serve_count_start(struct server *server, struct call *call)
{
	bool topdown = param_get(call->request.params, topdown);

	begin(server, call, topdown ? COUNTING_TOPDOWN : COUNTING_EVENTS, STEP_START);
}

void serve_count_read(struct server *server G_GNUC_UNUSED, struct call *call)
{
	go_on(call, STEP_READ);
}

void serve_count_stop(struct server *server G_GNUC_UNUSED, struct call *call)
{
	go_on(call, STEP_STOP);
}
