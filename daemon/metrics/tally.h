/*
 * What each event has counted since the daemon started: for the host, and by service, workload,
 * pod, cause and symbol.
 */
#pragma once

#include "model/batch.h"
#include "query/query.h"

struct tally;

/* `events` must outlive it. */
struct tally *tally_create(const struct event_list *events, bool by_symbol);
void tally_destroy(struct tally *tally);
/* Turning it off forgets the symbols' counts. */
void tally_set_by_symbol(struct tally *tally, bool by_symbol);

void tally_add(struct tally *tally, const struct batch *batch);
/* Appends its metrics. */
void tally_write(struct tally *tally, const struct health *health, GString *page);
