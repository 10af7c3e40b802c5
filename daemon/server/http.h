/* A read-only HTTP server with bounded connections and an optional token. Event-loop thread. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "common/http_server.h"
#include "ipc/loop.h"

/* The one path that needs no token, since a kubelet's probe cannot read one from a secret. */
#define HTTP_HEALTH_PATH "/healthz"

struct http;
struct spool;

/* Takes the listener. `token` may be NULL. `handle` gets each GET or HEAD that is allowed in. */
struct http *http_create(struct event_base *base, int listener, const char *token,
			 http_handler *handle, void *context);
/* Every request must have been answered. */
void http_destroy(struct http *http);
/* From the next request on, on any connection. */
void http_set_token(struct http *http, const char *token);

void http_reply(struct http *http, struct evhttp_request *request, int status, const char *type,
		const GString *body);
/* The same with status 200, and gzipped if the client accepts that. */
void http_reply_compressible(struct http *http, struct evhttp_request *request, const char *type,
			     const GString *body);
/* Answers with a file, which this empties. */
void http_reply_file(struct http *http, struct evhttp_request *request, const char *type,
		     struct spool *file);
/* Answers with one line of plain text. */
void http_refuse(struct http *http, struct evhttp_request *request, int status, const char *why);

/* Of its address and its User-Agent, which stay the same when it connects again. */
uint64_t http_client_hash(struct evhttp_request *request);

/* The bytes of replies that their clients have yet to read. */
size_t http_unread(const struct http *http);
