/* The `pause` and `resume` methods, which are answered once the collector has acted. */
#include "server/actions.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/units.h"
#include "query/health.h"
#include "server/clients.h"
#include "server/state.h"

static void ask(struct server *server, struct call *call, int64_t duration)
{
	g_queue_push_tail(&server->pauses, call);
	link_send(server->resolving.collector, MESSAGE_PAUSE, &duration, sizeof(duration));
}

void serve_pause(struct server *server, struct call *call)
{
	double duration = param_get(call->request.params, for) * NS_PER_S;

	if (!(duration >= NS_PER_S && duration <= LONGEST_PAUSE)) {
		call_fail(call, -EINVAL,
			  "a pause lasts from a second to a day; for longer, stop the daemon");
		return;
	}
	log_line("paused for %s by user %u", units_duration(duration).text,
		 call->client->caller.uid);
	ask(server, call, duration);
}

void serve_resume(struct server *server, struct call *call)
{
	if (server->health.paused_until)
		log_line("resumed by user %u", call->client->caller.uid);
	ask(server, call, 0);
}

void pause_answer(struct server *server)
{
	struct call *call = g_queue_pop_head(&server->pauses);
	g_autoptr(json_object) result = json_object_new_object();

	event_health_describe_pause(&server->health, result);
	if (call)
		call_reply(call, result);
}
