/*
 * A report's answer, which becomes lines only as the client reads them. A query thread makes it,
 * and hands it to the event loop.
 */
#pragma once

#include "server/rpc.h"

struct reply;

/* Runs the request's report. NULL if the request wants no answer, or must wait for its turn. */
struct reply *reply_make(struct query *query, const struct rpc_request *request);
void reply_destroy(struct reply *reply);
DEFINE_AUTO(reply, reply_destroy)

/* The memory that it still holds. */
size_t reply_bytes(const struct reply *reply);
/* The next bytes to send, which the caller frees; NULL at the end. */
GString *reply_next(struct reply *reply);
