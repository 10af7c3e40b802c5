/* The socket's methods and their parameters. schema/protocol.schema.json describes the same. */
#pragma once

#include "query/query.h"

struct call;
struct server;

struct param {
	const char *name; /* NULL ends a list */
	json_type type;
};

/* A method has one of `report` and `start`. */
struct method {
	const char *name;
	const struct param *params; /* or NULL */
	bool takes_filters;
	bool needs_all; /* only for callers who see everything */
	/* On a query thread. */
	int (*report)(struct query *query);
	/* On the event loop, and must not wait. It answers the call, now or later (server/calls.h).
	 */
	void (*start)(struct server *server, struct call *call);
};

const struct method *methods_find(const char *name, struct error *error);
/* Refuses a parameter that is unknown or of the wrong type. A null is as good as none. */
int methods_check_params(const struct method *method, json_object *params, struct error *error);
