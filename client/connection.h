/*
 * JSON-RPC to the daemon, one request at a time, from one thread. An error reply becomes `error`
 * with -EINVAL (a bad parameter), -EPERM (not permitted) or -EREMOTEIO, and the connection stays
 * good; after any other failure, destroy it. The caller puts each result.
 */
#pragma once

#include "common/cleanup.h"
#include "common/error.h"
#include "common/json.h"

struct connection;

int connection_create(const char *path, struct connection **connection, struct error *error);
void connection_destroy(struct connection *connection);
DEFINE_AUTO(connection, connection_destroy)

/* Gets the notifications that come before a reply, such as chunks. A failure ends the call. */
typedef int notification_handler(const char *method, json_object *params, void *context,
				 struct error *error);
void connection_set_handler(struct connection *connection, notification_handler *handler,
			    void *context);

/* `params` may be NULL, and stays the caller's. */
int connection_call(struct connection *connection, const char *method, json_object *params,
		    json_object **result, struct error *error);

/* A whole connection for one call. */
int connection_call_once(const char *path, const char *method, json_object *params,
			 json_object **result, struct error *error);

/* A call in halves, for a poll() loop. Receiving never waits: -EAGAIN until the reply is in. */
int connection_send(struct connection *connection, const char *method, json_object *params,
		    struct error *error);
int connection_receive(struct connection *connection, json_object **result, struct error *error);
int connection_fd(const struct connection *connection);
