#include "ipc/link.h"

#include <errno.h>
#include <sys/socket.h>

#include "ipc/loop.h"
#include "ipc/outbox.h"

#define PACKETS_A_TURN 32

struct link {
	struct outbox outbox;
	struct loop_event *readable;
	struct loop_event *writable;
	void (*receive)(void *context, struct packet *packet);
	void *context;
	struct packet packet;
};

static void on_readable(int socket, short what G_GNUC_UNUSED, void *argument)
{
	struct link *link = argument;

	for (int i = 0; i < PACKETS_A_TURN; i++) {
		int result = packet_receive(socket, &link->packet, MSG_DONTWAIT);

		if (result == -EPIPE) {
			event_del(link->readable);
			link->receive(link->context, NULL);
		}
		if (result < 0)
			return;
		link->receive(link->context, &link->packet);
		packet_close_fds(&link->packet);
	}
}

static void on_writable(int socket G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *argument)
{
	struct link *link = argument;

	outbox_flush(&link->outbox);
	if (link->outbox.packets.length)
		event_add(link->writable, NULL);
}

struct link *link_create(struct event_base *base, int socket,
			 void (*receive)(void *context, struct packet *packet), void *context)
{
	struct link *link = g_new0(struct link, 1);

	link->outbox.socket = socket;
	link->receive = receive;
	link->context = context;
	link->readable = event_new(base, socket, EV_READ | EV_PERSIST, on_readable, link);
	link->writable = event_new(base, socket, EV_WRITE, on_writable, link);
	event_add(link->readable, NULL);
	return link;
}

void link_destroy(struct link *link)
{
	event_free(link->readable);
	event_free(link->writable);
	outbox_clear(&link->outbox);
	g_free(link);
}

void link_send_packet(struct link *link, const struct packet_out *packet)
{
	outbox_post_packet(&link->outbox, packet);
	on_writable(link->outbox.socket, EV_WRITE, link);
}

void link_send(struct link *link, uint32_t type, const void *data, size_t size)
{
	link_send_packet(link, &(struct packet_out){ .type = type, .data = data, .size = size });
}
