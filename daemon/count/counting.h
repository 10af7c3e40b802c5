/*
 * Exact counts and recordings for whoever asks (ipc/counting.h, ipc/recording.h). Each request has
 * a thread of its own, since opening a counter waits for as long as its target is stuck in exec.
 * Call from one thread.
 */
#pragma once

#include <stdbool.h>

#include "config/config.h"
#include "ipc/packet.h"

struct counting;
struct sampling;

/* `sampling`, `proc` and the config's `only_cgroup` and `cpus` must outlive the result. */
int counting_create(struct counting **created, struct sampling *sampling, int proc,
		    const struct config *config, struct error *error);
/* Ends the counts that are under way. */
void counting_destroy(struct counting *counting);

bool counting_is_well_formed(const struct packet *message);
/*
 * Takes the descriptors of a MESSAGE_COUNT or MESSAGE_RECORD, and never waits. False if it is
 * malformed.
 */
bool counting_serve(struct counting *counting, struct packet *message);
