/*
 * Watches the collector, the opener, the inspector and the writer for stalls; the collector watches
 * the server. Checks run when the collector's packets arrive, so they add no wake-ups when idle.
 * Event-loop thread only.
 */
#pragma once

#include "server/state.h"

struct role_watch *role_watch_create(struct server *server, const struct started_message *started);
void role_watch_destroy(struct role_watch *watch);

/* Call these with every packet from their role. */
void role_watch_hear_collector(struct role_watch *watch, const struct packet *packet);
void role_watch_hear_opener(struct role_watch *watch, const struct packet *packet);
