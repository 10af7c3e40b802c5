/* The socket's methods, as common/protocol/methods.def declares them. */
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

const struct method *methods_find(const char *name, struct error *error);
/* Refuses a parameter that is unknown or of the wrong type. A null is as good as none. */
int methods_check_params(const struct method *method, json_object *params, struct error *error);
