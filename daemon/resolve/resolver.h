/* Turns the collector's records and counts into batches of named samples. */
#pragma once

#include "model/batch.h"
#include "model/event_list.h"
#include "resolve/recorder.h"

struct resolver;

/* Its first batch follows `sequence`. `context` and `events` must outlive it. */
struct resolver *resolver_create(const struct resolver_context *context,
				 const struct event_list *events, uint64_t sequence, int proc);
void resolver_destroy(struct resolver *resolver);

/* Any message of the opener's, MESSAGE_RECORDS or MESSAGE_COUNTS. */
void resolver_take_message(struct resolver *resolver, struct packet *packet);
/* Closes the batch and returns it. */
struct batch *resolver_tick(struct resolver *resolver, const struct tick_message *tick);

/* The recorder gets the samples of this id until it is ended, which destroys it. */
struct recorder *resolver_begin_recording(struct resolver *resolver, uint32_t id, bool mem_wait);
void resolver_end_recording(struct resolver *resolver, struct recorder *recorder);

/* Whether files are still being opened or read for their names. */
bool resolver_is_busy(const struct resolver *resolver);
/* A last batch, of no length, with the corrections that have come since the last tick. */
struct batch *resolver_finish(struct resolver *resolver);

/* Samples dropped so far because BPF could not announce their process. */
uint64_t resolver_unannounced(const struct resolver *resolver);
