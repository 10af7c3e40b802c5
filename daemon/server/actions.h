/*
 * What the event loop calls in the methods that run on it (the ACTIONs of methods.def), apart from
 * the serve_NAME() that starts each. Event-loop thread only.
 */
#pragma once

#include "server/calls.h"

/* counts.c: a count that is under way. It belongs to a client, and ends with it. */
struct count;
void count_destroy(struct count *count);

/* marks.c: for the batch of a tick that was asked for, before anyone else sees it. */
void marks_take_batch(struct server *server, struct batch *batch);

/* pause.c: for each tick with TICK_ANSWERS_PAUSE, once the server's health is up to date. */
void pause_answer(struct server *server);

/* seal.c: as marks_take_batch(), and after it. If true, the history is to be sealed at its end. */
bool seal_take_batch(struct server *server, struct batch *batch);
/* Answers the call, if the writer has finished with it. */
void seal_answer_stored(struct server *server);
/* Fails a call that is under way. */
void seal_clear(struct server *server);

/* recordings.c: after the resolver's tick. */
void recordings_tick(struct server *server, const struct batch *batch);
/* Answers the calls whose recordings the writer has finished with. */
void recordings_answer_stored(struct server *server);
/* Fails those that are under way. */
void recordings_clear(struct server *server);
