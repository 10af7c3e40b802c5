#include "server/http.h"

#include <stdbool.h>
#include <string.h>

#include "bounds/spool.h"
#include "common/text.h"

#define MAX_CONNECTIONS 32
#define MAX_HEADER_BYTES 8192
#define IDLE_SECONDS 30
#define BEARER "Bearer "

struct http {
	struct evhttp *server;
	char *token;
	http_handler *handle;
	void *context;
	GQueue arrivals; /* bufferevents that libevent is about to make connections of */
	struct loop_event *arrived;
	GQueue idle; /* connections with no request under way, the longest idle first */
};

static void on_closed(struct evhttp_connection *connection, void *argument)
{
	g_queue_remove(&((struct http *)argument)->idle, connection);
}

/* At the limit, closes the oldest connection, so that idle ones cannot lock a scraper out. */
static void add_idle(struct http *http, struct evhttp_connection *connection)
{
	if (http->idle.length == MAX_CONNECTIONS)
		evhttp_connection_free(g_queue_peek_head(&http->idle));
	g_queue_push_tail(&http->idle, connection);
}

/* libevent 2.1 has no callback for a new connection, so get it from its buffer's callbacks. */
static void take_arrivals(int unused G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *argument)
{
	struct http *http = argument;
	struct bufferevent *buffer;

	while ((buffer = g_queue_pop_head(&http->arrivals))) {
		void *connection;

		bufferevent_getcb(buffer, NULL, NULL, NULL, &connection);
		if (connection) {
			evhttp_connection_set_closecb(connection, on_closed, http);
			add_idle(http, connection);
		}
		bufferevent_decref(buffer);
	}
}

static struct bufferevent *make_buffer(struct event_base *base, void *argument)
{
	struct http *http = argument;
	struct bufferevent *buffer;

	take_arrivals(-1, 0, http); /* one pass of the loop can accept thousands */
	buffer = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	bufferevent_setwatermark(buffer, EV_READ, 0, (size_t)2 * MAX_HEADER_BYTES);
	bufferevent_incref(buffer);
	g_queue_push_tail(&http->arrivals, buffer);
	event_active(http->arrived, EV_TIMEOUT, 0);
	return buffer;
}

void http_reply(struct http *http, struct evhttp_request *request, int status, const char *type,
		const GString *body)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	struct evhttp_connection *connection = evhttp_request_get_connection(request);

	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
		evbuffer_add(evhttp_request_get_output_buffer(request), body->str, body->len);
	if (connection)
		add_idle(http, connection);
	evhttp_send_reply(request, status, NULL, NULL);
}

void http_reply_file(struct http *http, struct evhttp_request *request, const char *type,
		     struct spool *file)
{
	g_autoptr(GString) nothing = g_string_new(NULL);
	GString *piece;

	while (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD &&
	       (piece = spool_take(file))) {
		evbuffer_add(evhttp_request_get_output_buffer(request), piece->str, piece->len);
		g_string_free(piece, TRUE);
	}
	http_reply(http, request, HTTP_OK, type, nothing);
}

size_t http_unread(const struct http *http)
{
	size_t bytes = 0;

	for (const GList *link = http->idle.head; link; link = link->next)
		bytes += evbuffer_get_length(
			bufferevent_get_output(evhttp_connection_get_bufferevent(link->data)));
	return bytes;
}

void http_refuse(struct http *http, struct evhttp_request *request, int status, const char *why)
{
	g_autofree char *text = text_printable(why);
	g_autoptr(GString) body = g_string_append_c(g_string_new(text), '\n');

	/* With this header, `go tool pprof` shows the text. */
	evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
	http_reply(http, request, status, "text/plain; charset=utf-8", body);
}

/* The time taken does not depend on which byte is wrong. */
static bool is_token(const char *given, const char *token)
{
	size_t length = strlen(given), wanted = strlen(token), difference = length ^ wanted;

	for (size_t i = 0; i < length; i++)
		difference |= (unsigned char)(given[i] ^ token[i % wanted]);
	return !difference;
}

static bool is_authorized(const struct http *http, struct evhttp_request *request)
{
	const char *header =
		evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");

	return !http->token || (header && !g_ascii_strncasecmp(header, BEARER, strlen(BEARER)) &&
				is_token(header + strlen(BEARER), http->token));
}

static void on_request(struct evhttp_request *request, void *argument)
{
	struct http *http = argument;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	g_queue_remove(&http->idle, evhttp_request_get_connection(request));
	if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
		evhttp_add_header(headers, "Allow", "GET, HEAD");
		http_refuse(http, request, HTTP_BADMETHOD, "this listener is read-only: use GET");
	} else if (!is_authorized(http, request)) {
		evhttp_add_header(headers, "WWW-Authenticate", "Bearer");
		http_refuse(http, request, HTTP_UNAUTHORIZED,
			    "send the daemon's token as `Authorization: Bearer TOKEN`");
	} else {
		http->handle(http->context, request);
	}
}

struct http *http_create(struct event_base *base, int listener, const char *token,
			 http_handler *handle, void *context)
{
	struct http *http = g_new(struct http, 1);

	*http = (struct http){ .server = evhttp_new(base),
			       .token = g_strdup(token),
			       .handle = handle,
			       .context = context,
			       .arrived = event_new(base, -1, 0, take_arrivals, http) };
	evhttp_set_max_headers_size(http->server, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(http->server, 0);
	evhttp_set_timeout(http->server, IDLE_SECONDS);
	evhttp_set_bevcb(http->server, make_buffer, http);
	evhttp_set_gencb(http->server, on_request, http);
	evhttp_accept_socket(http->server, listener);
	return http;
}

void http_destroy(struct http *http)
{
	take_arrivals(-1, 0, http);
	evhttp_free(http->server);
	event_free(http->arrived);
	g_free(http->token);
	g_free(http);
}

void http_set_token(struct http *http, const char *token)
{
	g_free(http->token);
	http->token = g_strdup(token);
}
