/*
 * Exact counts and recordings for whoever asks (ipc/counting.h, ipc/recording.h). Each request has
 * a thread of its own, since opening a counter waits for as long as its target is stuck in exec.
 * Call these from one thread. Only counting_stop() waits.
 */
#pragma once

#include "config/config.h"
#include "count/count_limits.h"
#include "ipc/packet.h"

/* What all sessions share. Starts as zeros, and once it has started only the quota changes. */
struct count_context {
	struct sampling *sampling;
	int proc;
	const char *only_cgroup; /* what the daemon samples; each NULL for the whole host */
	const char *cpus;
	gid_t trusted_group;
	int stop; /* readable once sessions must end */
	struct count_quota quota;
	struct pool *pool;
};

/* `sampling`, `proc` and the config's `only_cgroup` and `cpus` must outlive it. */
int counting_start(struct count_context *counting, struct sampling *sampling, int proc,
		   const struct config *config, struct error *error);
/* Ends the sessions that are under way. */
void counting_stop(struct count_context *counting);

bool counting_is_well_formed(const struct packet *message);
/* Takes the descriptors of a MESSAGE_COUNT or MESSAGE_RECORD. False if it is malformed. */
bool counting_serve(struct count_context *counting, struct packet *message);
