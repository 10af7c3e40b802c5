/* The server's end of a socket to one of the collector's processes. Event-loop thread only. */
#pragma once

#include "ipc/packet.h"

struct event_base;
struct link;

/* `receive` may steal the packet's descriptors. It gets NULL, once, when the other end has gone. */
struct link *link_create(struct event_base *base, int socket,
			 void (*receive)(void *context, struct packet *packet), void *context);
void link_destroy(struct link *link);

/* These never wait. */
void link_send(struct link *link, uint32_t type, const void *data, size_t size);
void link_send_packet(struct link *link, const struct packet_out *packet);
