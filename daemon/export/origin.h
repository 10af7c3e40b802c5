/* Where a row of JSON Lines comes from, for those who put many hosts' rows together. */
#pragma once

#include "query/query.h"

#define MAX_HOST_NAME 253

struct origin {
	char host[MAX_HOST_NAME + 1];
	char cpu[sizeof(((struct event *)NULL)->cpu)];
};

/* The host is the `host` parameter, else this machine's name. */
int origin_init(struct origin *origin, struct query *query);
/* Adds `host` and `cpu_model`. */
void origin_describe(const struct origin *origin, const struct event *event, json_object *row);
