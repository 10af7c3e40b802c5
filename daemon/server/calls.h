/*
 * Requests being answered. Reports take turns on a few threads, fairly between users. One that
 * needs much memory while another has it stops, and waits to start again. Trusted callers wait
 * only for each other.
 */
#pragma once

#include "server/rpc.h"

struct calls;
struct client;
struct query;

/* Event-loop thread only, except that a query thread reads `request` while it runs the report. */
struct call {
	struct rpc_request request;
	struct client *client; /* NULL once it has gone */

	/* For a method that answers later: called, if set, when the client goes first. */
	void (*abandon)(struct call *call);
	void *context; /* the method's own */
};

struct calls *calls_create(struct server *server);
/* Waits for the reports that are running. Every client must have gone. */
void calls_destroy(struct calls *calls);

/* Takes over the request. The client is told of the answer, perhaps before this returns. */
void calls_start(struct calls *calls, struct client *client, struct rpc_request *request);
/* Answers the reports that the query threads have finished, and starts others. */
void calls_answer_finished(struct calls *calls);
/* Starts waiting reports. One may have been held until its user read earlier replies. */
void calls_resume(struct calls *calls);
/* The call's client has gone. The call must still be answered, since that frees it. */
void call_abandon(struct call *call);

/* These end the call and free it, even if its client has gone. `result` stays the caller's. */
void call_reply(struct call *call, json_object *result);
void call_fail(struct call *call, int failure, const char *why);
/* Fails each call in the queue, because the daemon is stopping. */
void calls_fail_all(GQueue *waiting);

/*
 * Sends the collector a request, with the client's socket. Returns a channel for the replies, which
 * the caller closes, or -1 with errno set.
 */
int call_open_channel(struct server *server, const struct call *call, uint32_t type,
		      const void *request, size_t size);

/* A report that the server runs itself. It sees every sample, but only world-readable files. */
struct own_report {
	json_object *params; /* taken over */
	int (*run)(struct query *query);
	/* Called once, later. After a failure, `query->error` says why. */
	void (*take)(void *context, int result, const struct query *query);
	void *context;
};

void calls_start_own(struct calls *calls, const struct own_report *own);
