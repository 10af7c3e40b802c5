/* The `seal` method: ends the hour's bucket now and for good, so that it can be shipped. */
#include "server/actions.h"

#include "common/clock.h"
#include "server/clients.h"
#include "server/state.h"

void serve_seal(struct server *server, struct call *call)
{
	if (server->seal.call) {
		call_fail(call, -EBUSY, "the history is being sealed already");
		return;
	}
	server->seal = (struct seal){ .call = call, .write.wake = server->wake };
	link_send(server->resolving.collector, MESSAGE_TICK_NOW, NULL, 0);
}

bool seal_take_batch(struct server *server, struct batch *batch)
{
	/* A mark asked for a tick of its own. */
	if (!server->seal.call || server->seal.write.end || batch->mark)
		return false;
	batch->ends_bucket = true;
	server->seal.write.end = batch->end;
	return true;
}

void seal_answer_stored(struct server *server)
{
	struct seal *seal = &server->seal;
	g_autoptr(json_object) result = NULL;

	if (!seal->call || !seal->write.done)
		return;
	if (seal->write.result < 0) {
		call_fail(g_steal_pointer(&seal->call), seal->write.result, seal->write.error.text);
		return;
	}
	result = json_object_new_object();
	json_set_int(result, "time", seal->write.end / NS_PER_S);
	call_reply(g_steal_pointer(&seal->call), result);
}

void seal_clear(struct server *server)
{
	GQueue waiting = G_QUEUE_INIT;

	if (server->seal.call)
		g_queue_push_tail(&waiting, g_steal_pointer(&server->seal.call));
	calls_fail_all(&waiting);
}
