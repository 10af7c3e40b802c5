/* The `record` and `record_stop` methods. */
#pragma once

#include "server/calls.h"

/* Ends those that are under way, with no result.  */
void recordings_clear(struct server *server);
/* After the resolver's tick. */
void recordings_tick(struct server *server, const struct batch *batch);
