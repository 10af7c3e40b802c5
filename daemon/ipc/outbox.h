/* A queue of packets for another role, so that the sender never waits for the receiver. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "ipc/packet.h"

struct outbox {
	int socket;
	GQueue packets;
	size_t bytes;
};

void outbox_clear(struct outbox *outbox);

void outbox_post(struct outbox *outbox, uint32_t type, const void *data, size_t size);
/* The same with descriptors, of which it keeps copies. */
void outbox_post_packet(struct outbox *outbox, const struct packet_out *packet);
/* Adds an item, padded to 8 bytes, to the last packet if that is of this type and has room. */
void outbox_append(struct outbox *outbox, uint32_t type, const void *item, size_t size);

/* Sends what the socket will take. */
int outbox_flush(struct outbox *outbox);

/* While it is full, the collector drains no BPF map, and BPF counts the samples that it loses. */
bool outbox_is_full(const struct outbox *outbox);
