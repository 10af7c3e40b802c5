/* The `mark` method. */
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

struct pending_mark {
	struct call *call;
	uid_t owner;
};

struct marks {
	GQueue pending;
	GHashTable *spent_until; /* by uid: when that user's allowance will be full again */
};

struct marks *marks_create(void)
{
	struct marks *marks = g_new0(struct marks, 1);

	marks->spent_until = id_table_create(NULL);
	return marks;
}

void marks_destroy(struct marks *marks)
{
	while (marks->pending.length) {
		g_autofree struct pending_mark *pending = g_queue_pop_head(&marks->pending);

		call_fail(pending->call, -ESHUTDOWN, &(struct error){ "the daemon is stopping" });
	}
	g_hash_table_unref(marks->spent_until);
	g_free(marks);
}

static int check_rate(struct marks *marks, const struct caller *caller, struct error *error)
{
	int64_t now = clock_monotonic();
	int64_t until = (intptr_t)g_hash_table_lookup(marks->spent_until, ID_KEY(caller->uid));

	if (caller->trusted)
		return 0;
	if (until - now >= (BURST - 1) * REFILL)
		return error_set(error, EBUSY,
				 "too many marks: after %d, a user may make one every %d s", BURST,
				 (int)(REFILL / NS_PER_S));
	if (g_hash_table_size(marks->spent_until) == MAX_USERS)
		g_hash_table_remove_all(marks->spent_until);
	g_hash_table_insert(marks->spent_until, ID_KEY(caller->uid),
			    ID_KEY(MAX(until, now) + REFILL));
	return 0;
}

void serve_mark(struct server *server, struct call *call)
{
	const struct caller *caller = client_caller(call->client);
	struct pending_mark pending = { call, owner_for(caller) };
	struct error error;
	int result = named_moment_check_name(param_get(call->request.params, name), &error);

	result = result ?: check_rate(server->marks, caller, &error);
	if (result < 0) {
		call_fail(call, result, &error);
		return;
	}
	g_queue_push_tail(&server->marks->pending, g_memdup2(&pending, sizeof(pending)));
	link_send(server->resolving.collector, MESSAGE_TICK_NOW, NULL, 0);
}

void marks_take_batch(struct marks *marks, struct batch *batch)
{
	g_autofree struct pending_mark *pending = g_queue_pop_head(&marks->pending);
	g_autoptr(json_object) result = json_object_new_object();

	if (!pending)
		return;
	batch->mark = g_strdup(param_get(pending->call->request.params, name));
	batch->mark_owner = pending->owner;
	batch->ends_bucket = true;
	mark_describe(batch->mark, batch->end, result);
	call_reply(pending->call, result);
}
