/* JSON-RPC 2.0 messages, one to a line. Any thread. */
#pragma once

#include "server/methods.h"

struct rpc_request {
	const struct method *method;
	json_object *params; /* may be NULL */
	char *id; /* as JSON; NULL for a notification, which gets no reply */
};

/* 0 or an rpc_error. Clear the request either way: it may hold the id to refuse it under. */
int rpc_parse(const char *line, size_t length, struct rpc_request *request, struct error *error);
void rpc_request_clear(struct rpc_request *request);

/* The rpc_error for a method's negative errno. */
int rpc_error_for(int failure);

/* These return lines, or NULL if `id` is. */
GString *rpc_result(const char *id, json_object *result);
GString *rpc_failure(const char *id, int code, const char *message);
/* A notification about a call that is still running. Its parameters gain that call's `id`. */
GString *rpc_progress(const char *id, const char *method, json_object *params);
/* A file as `chunk` notifications, in base64. `id` is not NULL. */
GString *rpc_chunks(const char *id, const GString *file);
