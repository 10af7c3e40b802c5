#include "ipc/outbox.h"

#include <errno.h>
#include <sys/socket.h>

#define FULL_BYTES (8 << 20)

void outbox_clear(struct outbox *outbox)
{
	g_queue_clear_full(&outbox->packets, (GDestroyNotify)held_packet_destroy);
	outbox->bytes = 0;
}

void outbox_post_packet(struct outbox *outbox, const struct packet_out *packet)
{
	g_queue_push_tail(&outbox->packets, held_packet_create(packet));
	outbox->bytes += packet->size;
}

void outbox_post(struct outbox *outbox, uint32_t type, const void *data, size_t size)
{
	outbox_post_packet(outbox,
			   &(struct packet_out){ .type = type, .data = data, .size = size });
}

void outbox_append(struct outbox *outbox, uint32_t type, const void *item, size_t size)
{
	static const uint8_t zeros[8];
	struct held_packet *last = g_queue_peek_tail(&outbox->packets);
	size_t padding = -size % sizeof(zeros);

	if (!last || last->type != type || last->data->len + size + padding > PACKET_MAX_SIZE) {
		outbox_post(outbox, type, NULL, 0);
		last = g_queue_peek_tail(&outbox->packets);
	}
	g_byte_array_append(last->data, item, size);
	g_byte_array_append(last->data, zeros, padding);
	outbox->bytes += size + padding;
}

int outbox_flush(struct outbox *outbox)
{
	struct held_packet *first;

	while ((first = g_queue_peek_head(&outbox->packets))) {
		struct packet_out out = held_packet_view(first);
		int result = packet_send(outbox->socket, &out, MSG_DONTWAIT);

		if (result == -EAGAIN)
			return 0;
		outbox->bytes -= out.size;
		held_packet_destroy(g_queue_pop_head(&outbox->packets));
		if (result < 0)
			return result;
	}
	return 0;
}

bool outbox_is_full(const struct outbox *outbox)
{
	return outbox->bytes >= FULL_BYTES;
}
