#include "server/http.h"

#include "bounds/spool.h"
#include "common/containers.h"
#include "common/text.h"
#include "export/gzip.h"

struct http {
	struct http_server *server;
	char *token;
	http_handler *handle;
	void *context;
};

void http_reply(struct http *http, struct evhttp_request *request, int status, const char *type,
		const GString *body)
{
	http_server_reply(http->server, request, status, type, body->str, body->len);
}

static const char *header_of(struct evhttp_request *request, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(request), name) ?: "";
}

/* A weight of 0 refuses it. */
static bool accepts_gzip(struct evhttp_request *request)
{
	return g_regex_match_simple("(^|,)\\s*gzip\\s*($|,|;\\s*q=(1|0\\.0*[1-9]))",
				    header_of(request, "Accept-Encoding"),
				    G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* NULL if zlib fails. */
static GString *gzipped(const GString *plain)
{
	z_stream gzip = { .next_in = (const Bytef *)plain->str, .avail_in = plain->len };
	g_autoptr(GString) packed = g_string_new(NULL);
	int result;

	if (!gzip_begin(&gzip))
		return NULL;
	g_string_set_size(packed, deflateBound(&gzip, plain->len));
	gzip.next_out = (Bytef *)packed->str;
	gzip.avail_out = packed->len;
	result = deflate(&gzip, Z_FINISH);
	g_string_truncate(packed, gzip.total_out);
	deflateEnd(&gzip);
	return result == Z_STREAM_END ? g_steal_pointer(&packed) : NULL;
}

void http_reply_compressible(struct http *http, struct evhttp_request *request, const char *type,
			     const GString *body)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	g_autoptr(GString) packed = accepts_gzip(request) ? gzipped(body) : NULL;

	evhttp_add_header(headers, "Vary", "Accept-Encoding");
	if (packed)
		evhttp_add_header(headers, "Content-Encoding", "gzip");
	http_reply(http, request, HTTP_OK, type, packed ?: body);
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

uint64_t http_client_hash(struct evhttp_request *request)
{
	char *address = NULL;
	uint16_t port;

	evhttp_connection_get_peer(evhttp_request_get_connection(request), &address, &port);
	return hash_mix(hash_mix(0, g_str_hash(address ?: "")),
			g_str_hash(header_of(request, "User-Agent")));
}

size_t http_unread(const struct http *http)
{
	return http_server_unread(http->server);
}

void http_refuse(struct http *http, struct evhttp_request *request, int status, const char *why)
{
	g_autofree char *text = text_printable(why);
	g_autoptr(GString) body = g_string_append_c(g_string_new(text), '\n');

	/* With this header, `go tool pprof` shows the text. */
	evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
	http_reply(http, request, status, "text/plain; charset=utf-8", body);
}

static bool is_admitted(const struct http *http, struct evhttp_request *request)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));

	return !http->token || g_strcmp0(path, HTTP_HEALTH_PATH) == 0 ||
	       http_request_has_token(request, http->token);
}

static void on_request(void *argument, struct evhttp_request *request)
{
	struct http *http = argument;
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
		evhttp_add_header(headers, "Allow", "GET, HEAD");
		http_refuse(http, request, HTTP_BADMETHOD, "this listener is read-only: use GET");
	} else if (!is_admitted(http, request)) {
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

	*http = (struct http){ .server = http_server_create(base, listener, 0, on_request, http),
			       .token = g_strdup(token),
			       .handle = handle,
			       .context = context };
	return http;
}

void http_destroy(struct http *http)
{
	http_server_destroy(http->server);
	g_free(http->token);
	g_free(http);
}

void http_set_token(struct http *http, const char *token)
{
	g_free(http->token);
	http->token = g_strdup(token);
}
