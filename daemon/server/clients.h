/*
 * Connections to the socket: lines in, lines out, and one request at a time for each, so that
 * replies come in order. Event-loop thread only.
 */
#pragma once

#include "server/calls.h"

struct clients;
struct count;

struct clients *clients_create(struct server *server, int listener);
void clients_destroy(struct clients *clients);
/* Takes this listener in place of the last. Connections stay open. */
void clients_listen(struct clients *clients, int listener);

const struct caller *client_caller(const struct client *client);
int client_socket(const struct client *client);
/* Where it keeps the count that it has started, if any (server/counts.c). */
struct count **client_count(struct client *client);
/* Whether its user has left so much unread that their next reports should wait. */
bool client_user_is_behind(const struct client *client);

/* Reads no further request until client_answer(). */
void client_await(struct client *client, struct call *call);
/* These take the line, which may be NULL. The first leaves the call open. */
void client_send(struct client *client, GString *line);
void client_answer(struct client *client, GString *line);
