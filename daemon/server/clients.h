/*
 * Connections to the socket: lines in, lines out, and one request at a time for each, so that
 * replies come in order. Event-loop thread only.
 */
#pragma once

#include "server/calls.h"

struct clients;
struct reply;

struct user {
	unsigned int clients;
	size_t unread;
};

struct client {
	struct caller caller;
	struct call *call; /* while it is set, no further request is read */
	struct count *count; /* the one that it has started, if any (server/counts.c) */

	/* The rest is for clients.c and unread.c. */
	GList link;
	struct clients *clients;
	struct user *user;
	struct bufferevent *stream;
	struct reply *reply; /* what is to follow the stream's output, or NULL */
	size_t unread; /* the memory that those two hold */
	int64_t replied_at; /* when its last report was done */
	struct evbuffer_cb_entry *unread_counter;
	struct loop_event *turn; /* reads the next request, or checks for a hang-up */
	bool skipping; /* the rest of a line that was too long */
	bool input_ended;
};

struct clients *clients_create(struct server *server, int listener);
void clients_destroy(struct clients *clients);
/* Takes this listener in place of the last. Connections stay open. */
void clients_listen(struct clients *clients, int listener);
/* Whether so much is unread that the large reports of this kind of caller should wait. */
bool clients_are_behind(const struct clients *clients, bool trusted);

int client_socket(const struct client *client);
/* Whether its user has left so much unread that their next reports should wait. */
bool client_user_is_behind(const struct client *client);

/* These take the line, which may be NULL. The first leaves the call open. */
void client_send(struct client *client, GString *line);
void client_answer(struct client *client, GString *line);
/* Takes the reply, and leaves the call open. It may hang up on slow readers, this one too. */
void client_send_reply(struct client *client, struct reply *reply);
