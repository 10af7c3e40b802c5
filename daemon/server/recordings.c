/* The `record` and `record_stop` methods. */
#include "server/actions.h"

#include "common/containers.h"
#include "ipc/loop.h"
#include "ipc/recording.h"
#include "pmu/pmu.h"
#include "query/event_choice.h"
#include "query/named_moments.h"
#include "server/clients.h"
#include "server/state.h"

#define DEFAULT_RATE 1997
#define MAX_RECORDINGS 4
#define MAX_FOR_ORDINARY_USERS 2
#define NAMES_PATIENCE (3 * NS_PER_S)

struct running_recording {
	struct server *server;
	struct call *call;
	uid_t uid;
	int channel;
	struct loop_event *readable;
	struct recorder *recorder; /* NULL once it is being stored */
	bool mem_wait;
	bool was_full;
	struct recording_news news;
	struct recording recording;
	struct recording_write *write;
};

static void destroy(struct running_recording *running)
{
	struct server *server = running->server;

	g_ptr_array_remove(server->recordings, running);
	if (running->recorder)
		resolver_end_recording(server->resolver, running->recorder);
	event_free(running->readable);
	close(running->channel);
	g_clear_pointer(&running->write, recording_write_unref);
	g_free(running->recording.name);
	g_free(running);
}

static void fail(struct running_recording *running, int failure, const char *why)
{
	call_fail(running->call, failure, why);
	destroy(running);
}

static void stop(struct running_recording *running)
{
	shutdown(running->channel, SHUT_WR);
}

static void send_progress(const struct running_recording *running)
{
	g_autoptr(json_object) progress = json_object_new_object();
	const struct call *call = running->call;

	json_set_text(progress, "name", running->recording.name);
	json_set_double(progress, "seconds",
			(double)(clock_wall() - running->recording.start) / NS_PER_S);
	json_set_int(progress, "samples", recorder_samples(running->recorder, RECORDED_CLOCK));
	if (call->client)
		client_send(call->client,
			    rpc_progress(call->request.id, "record_progress", progress));
}

static void on_news(int channel, short what G_GNUC_UNUSED, void *argument)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	struct running_recording *running = argument;
	struct recording_news *news = &running->news;

	if (packet_receive(channel, packet, MSG_DONTWAIT) < 0 || packet->size != sizeof(*news)) {
		fail(running, -EPIPE, "the collector has gone");
		return;
	}
	memcpy(news, packet->data, sizeof(*news));
	if (news->stage == RECORDING_FAILED) {
		fail(running, -news->failure, news->error.text);
	} else if (news->stage == RECORDING_BEGAN) {
		running->recording.start = news->time;
		send_progress(running);
		event_add(running->readable, NULL);
	}
}

static const char *why_it_ended(const struct running_recording *running)
{
	if (running->news.stage == RECORDING_STOPPED)
		return running->was_full ? "full" : "stopped";
	return running->news.stage == RECORDING_TIME_IS_UP ? "time" : "exited";
}

static void answer(struct running_recording *running)
{
	const struct recording_write *write = running->write;
	g_autoptr(json_object) reply = json_object_new_object();
	struct error error;

	if (write->result < 0) {
		error_format(&error, "cannot store the recording: %s", write->error.text);
		fail(running, -EIO, error.text);
		return;
	}
	recording_describe(&running->recording, reply);
	json_set_text(reply, "ended", why_it_ended(running));
	json_set_bool(reply, "may_miss_threads", running->news.may_miss_threads);
	call_reply(running->call, reply);
	destroy(running);
}

void recordings_answer_stored(struct server *server)
{
	/* Backwards, since answering removes it from the array. */
	for (guint i = server->recordings->len; i--;) {
		struct running_recording *running = g_ptr_array_index(server->recordings, i);

		if (running->write && running->write->done)
			answer(running);
	}
}

static void store(struct running_recording *running)
{
	const struct event_list *events = running->server->setup->events;
	const struct recording_news *news = &running->news;
	struct recording *recording = &running->recording;

	recording->end = MAX(news->time, recording->start + 1);
	recording->event_count = running->mem_wait || news->events[RECORDED_CHOSEN].name[0] ? 2 : 1;
	for (unsigned int i = 0; i < recording->event_count; i++) {
		unsigned int sampled = running->mem_wait ? RECORDED_CLOCK : i;

		recording->events[i] =
			sampled == i ? news->events[i]
				     : events->events[event_list_find(events, EVENT_MEMORY_WAIT)];
		recording->lost[i] =
			news->lost[sampled] + recorder_lost(running->recorder, sampled);
	}
	recording->samples = recorder_finish(running->recorder, news->scales);
	resolver_end_recording(running->server->resolver, g_steal_pointer(&running->recorder));
	running->write =
		history_store_recording(running->server->history, recording, running->server->wake);
	recording->name = g_strdup(recording->name);
}

void recordings_tick(struct server *server, const struct batch *batch)
{
	ARRAY_FOR_EACH(struct running_recording, running, i, server->recordings) {
		int64_t since_end = batch->end - running->news.time;

		if (!running->recorder || !running->recording.start)
			continue;
		if (running->news.stage == RECORDING_BEGAN) {
			running->was_full = recorder_is_full(running->recorder);
			if (running->was_full)
				stop(running);
			send_progress(running);
		} else if (ABS(since_end) > NAMES_PATIENCE ||
			   (since_end > 0 && !resolver_is_busy(server->resolver))) {
			store(running);
		}
	}
}

void recordings_clear(struct server *server)
{
	while (server->recordings->len)
		fail(g_ptr_array_index(server->recordings, 0), -ESHUTDOWN,
		     "the daemon is stopping");
	g_ptr_array_unref(server->recordings);
}

static int parse_bounds(const json_object *params, struct recording_request *request,
			struct error *error)
{
	int64_t pid = param_get(params, pid);
	int64_t rate = param_given(params, rate) ? param_get(params, rate) : DEFAULT_RATE;
	double seconds = param_given(params, for) ? param_get(params, for)
						 : (double)RECORDING_MAX_DURATION / NS_PER_S;

	if (pid < 1 || pid > INT32_MAX)
		return error_set(error, EINVAL, "pid: give the process to record");
	if (rate < 1 || rate > RECORDING_MAX_RATE)
		return error_set(error, EINVAL, "rate: give 1 to %d samples a second",
				 RECORDING_MAX_RATE);
	if (!(seconds >= 0.001 && seconds * NS_PER_S <= RECORDING_MAX_DURATION))
		return error_set(error, EINVAL,
				 "for: a recording lasts from 1 ms to %d minutes; `mark` and "
				 "`query` serve for longer",
				 (int)(RECORDING_MAX_DURATION / NS_PER_S / 60));
	request->pid = pid;
	request->rate = rate;
	request->duration = seconds * NS_PER_S;
	request->on_exec = param_get(params, on_exec);
	return 0;
}

/* False for a spelling with terms, such as a period, which the collector then refuses. */
static bool is_bare_name(const char *event, const char *name)
{
	return !strchr(event, '/') && pmu_spells(event, name);
}

static int parse_event(const struct server *server, const json_object *params,
		       struct recording_request *request, bool *mem_wait, struct error *error)
{
	const struct event_list *events = server->setup->events;
	const char *call_graph = param_get(params, call_graph) ?: "tables";
	g_autofree char *usual = events_default_to_record(events, &server->health);
	const char *event = param_get(params, event) ?: usual;

	request->branch_stack = g_str_equal(call_graph, "lbr");
	if (!request->branch_stack && !g_str_equal(call_graph, "tables"))
		return error_set(error, EINVAL,
				 "call_graph: '%.40s' is neither tables, the default, nor lbr",
				 call_graph);
	*mem_wait = is_bare_name(event, "mem-wait");
	if (*mem_wait && event_list_find(events, EVENT_MEMORY_WAIT) == NO_EVENT)
		return error_set(
			error, EINVAL,
			"mem-wait can be recorded only if it is among the daemon's --events");
	if (!*mem_wait && !is_bare_name(event, "cpu-clock") &&
	    g_strlcpy(request->event, event, sizeof(request->event)) >= sizeof(request->event))
		return error_set(error, EINVAL, "event: it is longer than %zu bytes",
				 sizeof(request->event) - 1);
	return 0;
}

/* Also chooses an id whose slot is free. */
static int find_room(struct server *server, const struct caller *caller, uint32_t *id,
		     struct error *error)
{
	unsigned int taken = 0;

	ARRAY_FOR_EACH(const struct running_recording, running, i, server->recordings) {
		if (!caller->trusted && running->uid == caller->uid)
			return error_set(error, EBUSY,
					 "you have a recording under way: wait for it to end");
		taken |= running->recorder ? 1U << recorder_id(running->recorder) % RECORDING_SLOTS
					   : 0;
	}
	if (server->recordings->len >= (caller->trusted ? MAX_RECORDINGS : MAX_FOR_ORDINARY_USERS))
		return error_set(error, EBUSY, "%u recordings are under way: wait for one to end",
				 server->recordings->len);
	do
		*id = ++server->last_recording;
	while (taken & 1U << *id % RECORDING_SLOTS);
	return 0;
}

static char *default_name(uint32_t id)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *time = g_date_time_format(now, "%m%d-%H%M%S");

	return g_strdup_printf("run-%s-%u", time, id);
}

static void on_abandoned(struct call *call)
{
	stop(call->context);
}

void serve_record(struct server *server, struct call *call)
{
	const struct caller *caller = &call->client->caller;
	const json_object *params = call->request.params;
	const char *name = param_get(params, name);
	struct recording_request request = { 0 };
	struct running_recording *running;
	bool mem_wait = false;
	struct error error;
	int channel = -1;
	int result = name ? named_moment_check_name(name, &error) : 0;

	result = result ?: parse_bounds(params, &request, &error);
	result = result ?: parse_event(server, params, &request, &mem_wait, &error);
	result = result ?: find_room(server, caller, &request.id, &error);
	if (result == 0)
		channel =
			call_open_channel(server, call, MESSAGE_RECORD, &request, sizeof(request));
	if (channel < 0) {
		result = result ?: error_from_errno(&error, "cannot start recording");
		call_fail(call, result, error.text);
		return;
	}
	running = g_new(struct running_recording, 1);
	*running = (struct running_recording){
		.server = server,
		.call = call,
		.uid = caller->uid,
		.channel = channel,
		.readable = event_new(server->base, channel, EV_READ, on_news, running),
		.recorder = resolver_begin_recording(server->resolver, request.id, mem_wait),
		.mem_wait = mem_wait,
		.recording = { .name = name ? g_strdup(name) : default_name(request.id),
			       .owner = owner_for(caller),
			       .rate = request.rate },
	};
	event_add(running->readable, NULL);
	g_ptr_array_add(server->recordings, running);
	call->abandon = on_abandoned;
	call->context = running;
}

void serve_record_stop(struct server *server, struct call *call)
{
	const char *name = param_get(call->request.params, name);
	g_autoptr(json_object) reply = json_object_new_object();
	bool found = false;

	ARRAY_FOR_EACH(struct running_recording, running, i, server->recordings) {
		if (running->recording.owner != owner_for(&call->client->caller) ||
		    g_strcmp0(running->recording.name, name) != 0)
			continue;
		stop(running);
		found = true;
	}
	json_set_bool(reply, "stopped", found);
	call_reply(call, reply);
}
