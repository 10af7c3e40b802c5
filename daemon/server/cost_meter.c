#include "server/cost_meter.h"

#include "ipc/messages.h"
#include "server/state.h"

/* Less than this is not worth waking the collector for. */
#define WORTH_TELLING NS_PER_MS
/* What a tick hands to the writer shows in the report after its own. */
#define REPORTS_MIXED 2

static void tell_collector(struct server *server)
{
	struct cost_meter *meter = &server->cost_meter;
	struct cost_message message = {
		.cpu_time = meter->loop_time + history_writer_progress(server->history).cpu_time,
		.is_mixed = meter->mixed_reports > 0,
	};

	if (message.cpu_time - meter->told < WORTH_TELLING)
		return;
	link_send(server->resolving.collector, MESSAGE_COST, &message, sizeof(message));
	meter->told = message.cpu_time;
	meter->mixed_reports -= message.is_mixed;
}

void cost_meter_charge(struct server *server, const struct packet *packet, int64_t began)
{
	const struct tick_message *tick =
		packet->type == MESSAGE_TICK ? (const void *)packet->data : NULL;
	struct cost_meter *meter = &server->cost_meter;

	meter->loop_time += clock_thread() - began;
	if (server->recordings->len || (tick && tick->flags))
		meter->mixed_reports = REPORTS_MIXED;
	if (tick && !tick->flags)
		tell_collector(server);
}
