#include "ipc/packet.h"

#include <assert.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "common/cleanup.h"

union fd_space {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(PACKET_MAX_FDS * sizeof(int))];
};

int packet_socketpair(int ends[2])
{
	return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ? -errno : 0;
}

int packet_send(int socket, const struct packet_out *out, int flags)
{
	struct iovec parts[] = { { (void *)&out->type, sizeof(out->type) },
				 { (void *)out->data, out->size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = G_N_ELEMENTS(parts) };
	size_t fd_bytes = out->fd_count * sizeof(int);
	union fd_space space = { 0 };

	assert(out->size <= PACKET_MAX_SIZE && out->fd_count <= PACKET_MAX_FDS);
	if (fd_bytes) {
		space.header.cmsg_level = SOL_SOCKET;
		space.header.cmsg_type = SCM_RIGHTS;
		space.header.cmsg_len = CMSG_LEN(fd_bytes);
		memcpy(space.bytes + CMSG_LEN(0), out->fds, fd_bytes);
		message.msg_control = &space;
		message.msg_controllen = CMSG_SPACE(fd_bytes);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int packet_receive(int socket, struct packet *packet, int flags)
{
	struct iovec parts[] = { { &packet->type, sizeof(packet->type) },
				 { packet->data, sizeof(packet->data) } };
	union fd_space space;
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = G_N_ELEMENTS(parts),
				  .msg_control = &space,
				  .msg_controllen = sizeof(space) };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));

	/* If the other end closed with packets unread, this error comes once, before its packets.
	 */
	if (size < 0 && errno == ECONNRESET)
		size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC));
	for (int i = 0; i < PACKET_MAX_FDS; i++)
		packet->fds[i] = -1;
	if (size <= 0)
		return size == 0 ? -EPIPE : -errno;
	if (message.msg_controllen >= CMSG_LEN(0) && space.header.cmsg_type == SCM_RIGHTS)
		memcpy(packet->fds, space.bytes + CMSG_LEN(0), space.header.cmsg_len - CMSG_LEN(0));
	if ((size_t)size < sizeof(packet->type) || message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) {
		packet_close_fds(packet);
		return -EBADMSG;
	}
	packet->size = size - sizeof(packet->type);
	return 0;
}

void packet_close_fds(struct packet *packet)
{
	for (int i = 0; i < PACKET_MAX_FDS; i++)
		fd_close(&packet->fds[i]);
}

struct held_packet *held_packet_create(const struct packet_out *out)
{
	struct held_packet *held = g_new(struct held_packet, 1);

	held->type = out->type;
	held->data = g_byte_array_append(g_byte_array_new(), out->data, out->size);
	held->fd_count = out->fd_count;
	/* A copy that fails makes the send fail. */
	for (size_t i = 0; i < out->fd_count; i++)
		held->fds[i] = fcntl(out->fds[i], F_DUPFD_CLOEXEC, 0);
	return held;
}

void held_packet_destroy(struct held_packet *held)
{
	for (size_t i = 0; i < held->fd_count; i++)
		fd_close(&held->fds[i]);
	g_byte_array_unref(held->data);
	g_free(held);
}

struct packet_out held_packet_view(const struct held_packet *held)
{
	return (struct packet_out){ held->type, held->data->data, held->data->len, held->fds,
				    held->fd_count };
}
