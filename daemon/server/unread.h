/*
 * Bounds the memory of replies that clients have yet to read. Trusted clients and the others each
 * have limits of their own, so neither kind waits for the other or is dropped for it. `clients`
 * holds every `struct client`.
 */
#pragma once

#include "common/clock.h"
#include "server/clients.h"

#define MAX_UNREAD (24 << 20)
/* With this much unread, the largest reply still fits. */
#define MAX_UNREAD_BEFORE_LARGE (4 << 20)
#define UNREAD_PATIENCE_SECONDS 30

/* Whether large reports should wait. A reply holds them up only for the patience. */
bool unread_delays_large(const GQueue *clients, bool trusted, int64_t now);
/* Past the limit: of the user who has left most unread, the client that has. Otherwise NULL. */
struct client *unread_choose_to_drop(const GQueue *clients, bool trusted);
