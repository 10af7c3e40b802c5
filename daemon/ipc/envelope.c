#include "ipc/envelope.h"

#include <sys/socket.h>

#include "common/cleanup.h"
#include "ipc/packet.h"

int envelope_seal(int file)
{
	int ends[2];
	int result = packet_socketpair(ends);

	if (result < 0)
		return result;
	result = packet_send(ends[0], &(struct packet_out){ .fds = &file, .fd_count = 1 }, 0);
	close(ends[0]);
	if (result < 0) {
		close(ends[1]);
		return result;
	}
	return ends[1];
}

int envelope_open(int envelope)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	int result = packet_receive(envelope, packet, MSG_PEEK | MSG_DONTWAIT);

	if (result < 0)
		return result;
	return packet->fds[0] >= 0 ? packet->fds[0] : -EBADMSG;
}
