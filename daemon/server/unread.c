#include "server/unread.h"

#include "common/containers.h"

bool unread_delays_large(const GQueue *clients, bool trusted, int64_t now)
{
	size_t recent = 0;

	for (const GList *link = clients->head; link; link = link->next) {
		const struct client *client = link->data;

		if (client->caller.trusted == trusted &&
		    now - client->replied_at < UNREAD_PATIENCE_SECONDS * NS_PER_S)
			recent += client->unread;
	}
	return recent > MAX_UNREAD_BEFORE_LARGE;
}

struct client *unread_choose_to_drop(const GQueue *clients, bool trusted)
{
	struct client *slowest = NULL;
	size_t total = 0;

	for (const GList *link = clients->head; link; link = link->next) {
		struct client *client = link->data;

		if (client->caller.trusted != trusted || !client->unread)
			continue;
		total += client->unread;
		if (!slowest || (COMPARE(client->user->unread, slowest->user->unread)
					 ?: COMPARE(client->unread, slowest->unread)) > 0)
			slowest = client;
	}
	/* A reply that is alone is within the limits of its request. */
	return slowest && total > MAX(MAX_UNREAD, slowest->unread) ? slowest : NULL;
}
