/* The `mark` method, which has the collector end a batch now, and names that moment. */
#include "server/actions.h"

#include "common/clock.h"
#include "common/containers.h"
#include "query/named_moments.h"
#include "server/clients.h"
#include "server/state.h"

/* Each mark ends a bucket, so unlimited marks would fill the store and evict history. */
#define BURST 60
#define REFILL (10 * NS_PER_S)
#define MAX_USERS 4096

static int check_rate(GHashTable *spent_until, const struct caller *caller, struct error *error)
{
	int64_t now = clock_monotonic();
	int64_t until = (intptr_t)g_hash_table_lookup(spent_until, ID_KEY(caller->uid));

	if (caller->trusted)
		return 0;
	if (until - now >= (BURST - 1) * REFILL)
		return error_set(error, EBUSY,
				 "too many marks: after %d, a user may make one every %d s", BURST,
				 (int)(REFILL / NS_PER_S));
	if (g_hash_table_size(spent_until) == MAX_USERS)
		g_hash_table_remove_all(spent_until);
	g_hash_table_insert(spent_until, ID_KEY(caller->uid), ID_KEY(MAX(until, now) + REFILL));
	return 0;
}

void serve_mark(struct server *server, struct call *call)
{
	const struct caller *caller = &call->client->caller;
	struct error error;
	int result = named_moment_check_name(param_get(call->request.params, name), &error);

	result = result ?: check_rate(server->marks_spent_until, caller, &error);
	if (result < 0) {
		call_fail(call, result, error.text);
		return;
	}
	call->context = ID_KEY(owner_for(caller)); /* the client may go before the tick comes */
	g_queue_push_tail(&server->marks, call);
	link_send(server->resolving.collector, MESSAGE_TICK_NOW, NULL, 0);
}

void marks_take_batch(struct server *server, struct batch *batch)
{
	struct call *call = g_queue_pop_head(&server->marks);
	g_autoptr(json_object) result = json_object_new_object();

	if (!call)
		return;
	batch->mark = g_strdup(param_get(call->request.params, name));
	batch->mark_owner = (uintptr_t)call->context;
	batch->ends_bucket = true;
	mark_describe(batch->mark, batch->end, result);
	call_reply(call, result);
}
