#include "ipc/inspection.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/clock.h"

int inspection_start(int inspector, const struct packet_out *job)
{
	int ends[2];
	int result = packet_socketpair(ends);

	if (result < 0)
		return result;
	/* The job waits in the new socket, so the inspector's first process never holds a file. */
	result = packet_send(ends[0], job, MSG_DONTWAIT);
	if (result == 0)
		result = packet_send(inspector,
				     &(struct packet_out){ .fds = &ends[1], .fd_count = 1 },
				     MSG_DONTWAIT);
	close(ends[1]);
	if (result < 0) {
		close(ends[0]);
		return result;
	}
	return ends[0];
}

int inspection_read(int conversation, GByteArray *reply, struct error *error)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);

	do {
		int result = packet_receive(conversation, packet, MSG_DONTWAIT);

		if (result == -EAGAIN)
			return result;
		if (result < 0)
			return error_set(error, EPIPE,
					 "it is corrupt, or too large or slow to read");
		packet_close_fds(packet);
		if (packet->type != INSPECT_PART && packet->type != INSPECT_DONE)
			return error_set(error, EINVAL, "%.*s", (int)packet->size, packet->data);
		if (reply->len + packet->size > INSPECT_MAX_REPLY)
			return error_set(error, EFBIG, "its tables are larger than %d MiB",
					 INSPECT_MAX_REPLY >> 20);
		g_byte_array_append(reply, packet->data, packet->size);
	} while (packet->type == INSPECT_PART && packet->size);
	return packet->type == INSPECT_DONE ? 0 : -EAGAIN;
}

int inspection_run(int inspector, const struct packet_out *job, int64_t deadline, GByteArray *reply,
		   struct error *error)
{
	AUTO_FD int conversation = inspection_start(inspector, job);
	int result;

	if (conversation < 0)
		return error_set(error, -conversation, "cannot start the inspector: %s",
				 strerror(-conversation));
	while ((result = inspection_read(conversation, reply, error)) == -EAGAIN) {
		struct pollfd readable = { .fd = conversation, .events = POLLIN };
		int64_t left = deadline - clock_monotonic();

		if (left <= 0)
			return error_set(error, ETIMEDOUT, "reading it took too long");
		poll(&readable, 1, left / NS_PER_MS + 1);
	}
	return result;
}
