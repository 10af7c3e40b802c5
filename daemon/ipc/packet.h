/* One typed message, with descriptors, on a SOCK_SEQPACKET socket between two roles. */
#pragma once

#include <glib.h>
#include <stddef.h>
#include <stdint.h>

#define PACKET_MAX_SIZE 65536
#define PACKET_MAX_FDS 4

struct packet {
	uint32_t type;
	size_t size;
	int fds[PACKET_MAX_FDS]; /* owned; -1 beyond those that came */
	_Alignas(8) uint8_t data[PACKET_MAX_SIZE];
};

/* What to send. The descriptors stay the sender's to close. */
struct packet_out {
	uint32_t type;
	const void *data;
	size_t size;
	const int *fds;
	size_t fd_count;
};

int packet_socketpair(int ends[2]);

/* `flags` are those of sendmsg() and recvmsg(). Any thread. */
int packet_send(int socket, const struct packet_out *out, int flags);
/* -EPIPE once the other end has gone, -EBADMSG for a packet that does not fit. */
int packet_receive(int socket, struct packet *packet, int flags);
void packet_close_fds(struct packet *packet);

/* A copy of a packet, descriptors and all, to send later. */
struct held_packet {
	uint32_t type;
	GByteArray *data;
	int fds[PACKET_MAX_FDS];
	size_t fd_count;
};

struct held_packet *held_packet_create(const struct packet_out *out);
void held_packet_destroy(struct held_packet *held);
struct packet_out held_packet_view(const struct held_packet *held);
