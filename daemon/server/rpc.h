/* JSON-RPC 2.0 lines, and the methods of common/protocol/methods.def. Any thread. */
#pragma once

#include "common/protocol/protocol.h"
#include "query/query.h"

struct call;
struct server;

/* Runs on the event loop, and must not wait. It answers the call, now or later (server/calls.h). */
typedef void method_action(struct server *server, struct call *call);

#define ACTION(name, base, callers) method_action serve_##name;
#include "common/protocol/tables.def"

/* A method has one of `report` and `action`. */
struct method {
	const char *name;
	enum param_group params;
	enum {
		ANYONE,
		TRUSTED /* those who see everything */
	} callers;
	int (*report)(struct query *query); /* on a query thread */
	method_action *action;
};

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
