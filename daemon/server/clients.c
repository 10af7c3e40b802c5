#include "server/clients.h"

#include <poll.h>
#include <sys/resource.h>

#include "common/containers.h"
#include "ipc/caller.h"
#include "ipc/loop.h"
#include "server/actions.h"
#include "server/reply.h"
#include "server/state.h"
#include "server/unread.h"

#define MAX_CLIENTS 4096
#define MAX_CLIENTS_FOR_ONE_USER 256
#define MAX_UNREAD_FOR_ONE_USER (8 << 20)
#define WRITE_AHEAD (128 << 10)
#define ACCEPT_PAUSE_US 100000

struct clients {
	struct server *server;
	struct evconnlistener *listener;
	struct loop_event *resume_accepting;
	struct loop_event *recheck; /* while large reports may be waiting for readers */
	gid_t trusted_group;
	unsigned int limit;
	GQueue all;
	GHashTable *users;
	size_t unread;
};

static void set_unread(struct client *client, size_t bytes)
{
	client->user->unread += bytes - client->unread;
	client->clients->unread += bytes - client->unread;
	client->unread = bytes;
}

static void client_destroy(struct client *client)
{
	struct clients *clients = client->clients;

	if (client->call)
		call_abandon(client->call);
	if (client->count)
		count_destroy(client->count);
	g_queue_unlink(&clients->all, &client->link);
	set_unread(client, 0);
	g_clear_pointer(&client->reply, reply_destroy);
	evbuffer_remove_cb_entry(bufferevent_get_output(client->stream), client->unread_counter);
	if (!--client->user->clients)
		g_hash_table_remove(clients->users, ID_KEY(client->caller.uid));
	bufferevent_free(client->stream);
	event_free(client->turn);
	g_array_unref(client->caller.groups);
	g_free(client);
}

static void free_line(const void *data G_GNUC_UNUSED, size_t size G_GNUC_UNUSED, void *line)
{
	g_string_free(line, TRUE);
}

void client_send(struct client *client, GString *line)
{
	if (line)
		evbuffer_add_reference(bufferevent_get_output(client->stream), line->str, line->len,
				       free_line, line);
}

static void recount_unread(struct client *client)
{
	set_unread(client, evbuffer_get_length(bufferevent_get_output(client->stream)) +
				   (client->reply ? reply_bytes(client->reply) : 0));
}

/* So long as any of the reply is left, the stream has some output. */
static void send_more(struct client *client)
{
	struct evbuffer *output = bufferevent_get_output(client->stream);

	while (client->reply && evbuffer_get_length(output) < WRITE_AHEAD) {
		GString *piece = reply_next(client->reply);

		if (!piece)
			g_clear_pointer(&client->reply, reply_destroy);
		client_send(client, piece);
	}
	recount_unread(client);
}

static void recheck_while_behind(struct clients *clients)
{
	if (clients->unread > MAX_UNREAD_BEFORE_LARGE)
		event_add(clients->recheck, &(struct timeval){ 1, 0 });
}

void client_send_reply(struct client *client, struct reply *reply)
{
	struct clients *clients = client->clients;
	bool trusted = client->caller.trusted;
	struct client *slowest;

	client->reply = reply;
	client->replied_at = clock_monotonic();
	send_more(client);
	while (clients->unread > MAX_UNREAD &&
	       (slowest = unread_choose_to_drop(&clients->all, trusted)))
		client_destroy(slowest);
	recheck_while_behind(clients);
}

/* Each request waits for a turn of the loop, so a client with thousands queued delays nobody. */
static void take_turn_in(struct client *client, long seconds)
{
	event_add(client->turn, &(struct timeval){ seconds, 0 });
}

void client_answer(struct client *client, GString *line)
{
	client->call = NULL;
	client_send(client, line);
	take_turn_in(client, 0);
}

static void take_request(struct client *client, const char *line, size_t length)
{
	struct rpc_request request;
	struct error error;
	int code = rpc_parse(line, length, &request, &error);

	if (code)
		client_send(client, rpc_failure(request.id, code, error.text));
	else
		calls_start(client->clients->server->calls, client, &request);
	rpc_request_clear(&request);
}

static bool is_blank(const char *line, size_t length)
{
	while (length && g_ascii_isspace(line[length - 1]))
		length--;
	return !length;
}

/* A watermark would not do: once it is reached, libevent calls back in a busy loop. */
static void pace_reading(struct client *client)
{
	if (evbuffer_get_length(bufferevent_get_input(client->stream)) > RPC_MAX_REQUEST)
		bufferevent_disable(client->stream, EV_READ);
	else if (!client->input_ended && !(bufferevent_get_enabled(client->stream) & EV_READ))
		bufferevent_enable(client->stream, EV_READ);
}

/* Returns whether there was a line, or too much of one. */
static bool read_line(struct client *client)
{
	struct evbuffer *input = bufferevent_get_input(client->stream);
	ev_ssize_t newline = evbuffer_search_eol(input, NULL, NULL, EVBUFFER_EOL_LF).pos;
	size_t length = newline >= 0 ? (size_t)newline : evbuffer_get_length(input);
	bool too_long = length > RPC_MAX_REQUEST;
	const char *line;

	if (newline < 0 && (!length || !(too_long || client->skipping || client->input_ended)))
		return false;
	line = (const char *)evbuffer_pullup(input, length);
	if (too_long && !client->skipping)
		client_send(client, rpc_failure("null", RPC_BAD_REQUEST,
						"the request is longer than " G_STRINGIFY(
							RPC_MAX_REQUEST) " bytes"));
	else if (!client->skipping && !is_blank(line, length))
		take_request(client, line, length);
	client->skipping = newline < 0;
	evbuffer_drain(input, length + 1);
	pace_reading(client);
	return true;
}

/* One that has only stopped writing, as `echo | socat` does, still wants its answers. */
static bool has_hung_up(const struct client *client)
{
	struct pollfd state = { client_socket(client), 0, 0 };

	return poll(&state, 1, 0) > 0;
}

static void on_turn(int unused G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *argument)
{
	struct client *client = argument;
	bool busy = client->call || evbuffer_get_length(bufferevent_get_output(client->stream));

	if (!busy && read_line(client))
		take_turn_in(client, 0);
	else if (client->call ? has_hung_up(client) : !busy && client->input_ended)
		client_destroy(client);
	else if (client->call)
		take_turn_in(client, 1);
}

static void on_progress(struct bufferevent *stream G_GNUC_UNUSED, void *argument)
{
	struct client *client = argument;

	send_more(client);
	pace_reading(client);
	take_turn_in(client, 0);
	calls_resume(client->clients->server->calls);
}

static void on_trouble(struct bufferevent *stream G_GNUC_UNUSED, short what, void *argument)
{
	struct client *client = argument;
	struct calls *calls = client->clients->server->calls;

	if (what == (BEV_EVENT_READING | BEV_EVENT_EOF)) {
		client->input_ended = true;
		take_turn_in(client, 0);
		return;
	}
	client_destroy(client);
	calls_resume(calls);
}

static void count_unread(struct evbuffer *output G_GNUC_UNUSED,
			 const struct evbuffer_cb_info *change G_GNUC_UNUSED, void *client)
{
	recount_unread(client);
}

static void client_create(struct clients *clients, int socket, const struct caller *caller)
{
	struct client *client = g_new0(struct client, 1);
	struct event_base *base = clients->server->base;

	client->user = g_hash_table_lookup(clients->users, ID_KEY(caller->uid));
	if (!client->user) {
		client->user = g_new0(struct user, 1);
		g_hash_table_insert(clients->users, ID_KEY(caller->uid), client->user);
	}
	client->user->clients++;
	client->link.data = client;
	client->clients = clients;
	client->caller = *caller;
	client->turn = event_new(base, -1, 0, on_turn, client);
	client->stream = bufferevent_socket_new(base, socket, BEV_OPT_CLOSE_ON_FREE);
	client->unread_counter =
		evbuffer_add_cb(bufferevent_get_output(client->stream), count_unread, client);
	g_queue_push_tail_link(&clients->all, &client->link);
	bufferevent_setcb(client->stream, on_progress, on_progress, on_trouble, client);
	bufferevent_set_max_single_write(client->stream, 1 << 20);
	bufferevent_set_timeouts(client->stream, NULL,
				 &(struct timeval){ UNREAD_PATIENCE_SECONDS, 0 });
	bufferevent_enable(client->stream, EV_READ);
}

/* Half of the room is kept for trusted callers. */
static bool has_room(const struct clients *clients, const struct caller *caller)
{
	const struct user *user = g_hash_table_lookup(clients->users, ID_KEY(caller->uid));

	if (caller->trusted)
		return clients->all.length < clients->limit;
	return clients->all.length < clients->limit / 2 &&
	       (!user || user->clients < MIN(MAX_CLIENTS_FOR_ONE_USER, clients->limit / 8));
}

static void on_connection(struct evconnlistener *listener G_GNUC_UNUSED, int socket,
			  struct sockaddr *address G_GNUC_UNUSED, int length G_GNUC_UNUSED,
			  void *argument)
{
	struct clients *clients = argument;
	g_autoptr(GString) refusal = NULL;
	struct caller caller = { 0 };

	if (caller_identify(socket, clients->trusted_group, &caller) == 0 &&
	    has_room(clients, &caller)) {
		client_create(clients, socket, &caller);
		return;
	}
	refusal = rpc_failure("null", RPC_FAILED, "too many connections: close some and try again");
	send(socket, refusal->str, refusal->len, MSG_DONTWAIT | MSG_NOSIGNAL);
	close(socket);
	g_clear_pointer(&caller.groups, g_array_unref);
}

/* With no descriptor to accept it on, a waiting connection would keep the loop spinning. */
static void on_accept_failure(struct evconnlistener *listener, void *argument)
{
	struct clients *clients = argument;

	evconnlistener_disable(listener);
	event_add(clients->resume_accepting, &(struct timeval){ 0, ACCEPT_PAUSE_US });
}

static void on_resume_accepting(int unused G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *argument)
{
	evconnlistener_enable(((struct clients *)argument)->listener);
}

static void on_recheck(int unused G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *argument)
{
	struct clients *clients = argument;

	recheck_while_behind(clients);
	calls_resume(clients->server->calls);
}

void clients_listen(struct clients *clients, int listener)
{
	g_clear_pointer(&clients->listener, evconnlistener_free);
	evutil_make_socket_nonblocking(listener);
	clients->listener =
		evconnlistener_new(clients->server->base, on_connection, clients,
				   LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_CLOSE_ON_FREE, 0, listener);
	evconnlistener_set_error_cb(clients->listener, on_accept_failure);
}

struct clients *clients_create(struct server *server, int listener)
{
	struct clients *clients = g_new0(struct clients, 1);
	struct rlimit descriptors = { 0 };

	getrlimit(RLIMIT_NOFILE, &descriptors);
	clients->server = server;
	clients->limit = MIN(MAX_CLIENTS, descriptors.rlim_cur / 2);
	clients->trusted_group = caller_trusted_group();
	clients->users = id_table_create(g_free);
	clients->resume_accepting = event_new(server->base, -1, 0, on_resume_accepting, clients);
	clients->recheck = event_new(server->base, -1, 0, on_recheck, clients);
	clients_listen(clients, listener);
	return clients;
}

void clients_destroy(struct clients *clients)
{
	evconnlistener_free(clients->listener);
	event_free(clients->resume_accepting);
	event_free(clients->recheck);
	while (clients->all.length)
		client_destroy(g_queue_peek_head(&clients->all));
	g_hash_table_unref(clients->users);
	g_free(clients);
}

bool clients_are_behind(const struct clients *clients, bool trusted)
{
	return clients->unread > MAX_UNREAD_BEFORE_LARGE &&
	       unread_delays_large(&clients->all, trusted, clock_monotonic());
}

int client_socket(const struct client *client)
{
	return bufferevent_getfd(client->stream);
}

bool client_user_is_behind(const struct client *client)
{
	return client->user->unread > MAX_UNREAD_FOR_ONE_USER;
}
