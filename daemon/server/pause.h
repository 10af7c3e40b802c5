/* The `pause` and `resume` methods, which are answered once the collector has acted. */
#pragma once

#include "server/calls.h"

/* For each tick with TICK_ANSWERS_PAUSE, once the server's health holds it. */
void pause_answer(struct server *server);
/* Fails the calls that are still waiting. */
void pause_finish(struct server *server);
