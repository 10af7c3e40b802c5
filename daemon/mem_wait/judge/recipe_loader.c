#include "mem_wait/judge/recipe_loader.h"

#include <string.h>

#include "common/clock.h"
#include "common/log.h"
#include "ipc/messages.h"
#include "mem_wait/recipe.h"

#define MAX_SITES 128
/* Waking three processes whose code has left the cache costs more than decoding a site does. */
#define GATHER_FOR (5 * NS_PER_S)
#define KEPT_WHILE_IDLE (60 * NS_PER_S)
#define PAUSE_AFTER_FAILURE NS_PER_S

G_STATIC_ASSERT(MAX_SITES * sizeof(struct site_window) <= PACKET_MAX_SIZE &&
		MAX_SITES * sizeof(struct site_recipe_message) <= PACKET_MAX_SIZE);

struct site_ids {
	size_t count;
	uint64_t at[MAX_SITES];
};

struct recipe_loader {
	struct jobs *jobs;
	struct link *collector;
	struct running_job *job;
	int64_t sent_at;
	int64_t paused_until;
	bool is_urgent;
	bool has_complained;
	struct site_ids sent; /* in the one request that has no reply yet */
	struct site_ids gathered;
	struct site_window windows[MAX_SITES]; /* of those */
};

static bool has_site(const struct site_ids *ids, uint64_t id)
{
	for (size_t i = 0; i < ids->count; i++)
		if (ids->at[i] == id)
			return true;
	return false;
}

static void end_job(struct recipe_loader *loader)
{
	jobs_cancel(&loader->job);
	loader->sent.count = 0;
}

static void fail(struct recipe_loader *loader, const char *reason)
{
	end_job(loader);
	loader->paused_until = clock_monotonic() + PAUSE_AFTER_FAILURE;
	if (!loader->has_complained)
		log_line("mem-wait: cannot decode sampled code, and will try again: %s", reason);
	loader->has_complained = true;
}

/* False if the reply is malformed. */
static bool pass_on(struct recipe_loader *loader, const GByteArray *reply)
{
	size_t count = loader->sent.count, valid = 0;
	g_autofree struct site_recipe_message *messages = g_new0(struct site_recipe_message, count);

	if (!count || reply->len != count * sizeof(struct recipe))
		return false;
	for (size_t i = 0; i < count; i++) {
		messages[valid].site = loader->sent.at[i];
		memcpy(&messages[valid].recipe, reply->data + i * sizeof(struct recipe),
		       sizeof(struct recipe));
		/* One that is not must not cost the others theirs. */
		valid += recipe_is_valid(&messages[valid].recipe);
	}
	link_send(loader->collector, MESSAGE_LOAD_RECIPES, messages, valid * sizeof(*messages));
	loader->sent.count = 0;
	return true;
}

static void send_if_due(struct recipe_loader *loader, int64_t now);

static void on_reply(void *context, GByteArray *reply, const char *failure)
{
	struct recipe_loader *loader = context;

	if (!reply) {
		loader->job = NULL;
		fail(loader, failure);
	} else if (!pass_on(loader, reply)) {
		fail(loader, "the inspector's reply is malformed");
	} else if (loader->is_urgent) {
		send_if_due(loader, clock_monotonic());
	}
}

static void send_if_due(struct recipe_loader *loader, int64_t now)
{
	struct packet_out request = { .data = loader->windows,
				      .size = loader->gathered.count * sizeof(struct site_window) };

	if (!loader->gathered.count || loader->sent.count || now < loader->paused_until ||
	    (!loader->is_urgent && now - loader->sent_at < GATHER_FOR))
		return;
	if (!loader->job)
		loader->job =
			jobs_stream(loader->jobs, &(struct packet_out){ .type = INSPECT_SITES },
				    on_reply, loader);
	if (jobs_send(loader->job, &request) == 0)
		loader->sent = loader->gathered;
	loader->gathered.count = 0;
	loader->is_urgent = false;
	loader->sent_at = now;
}

void recipe_loader_take(struct recipe_loader *loader, const struct site_record *site, int64_t now)
{
	struct site_ids *gathered = &loader->gathered;

	if (has_site(&loader->sent, site->head.id))
		return;
	/* One that comes again so soon is hot, and its process may be about to exit. */
	if (has_site(gathered, site->head.id) || gathered->count == MAX_SITES) {
		loader->is_urgent = true;
	} else {
		loader->windows[gathered->count] = site->window;
		gathered->at[gathered->count++] = site->head.id;
		loader->is_urgent |= gathered->count >= MAX_SITES / 2;
	}
	if (loader->is_urgent || !loader->job)
		send_if_due(loader, now);
}

void recipe_loader_tick(struct recipe_loader *loader, int64_t now)
{
	send_if_due(loader, now);
	if (now - loader->sent_at > KEPT_WHILE_IDLE)
		end_job(loader);
}

struct recipe_loader *recipe_loader_create(struct jobs *jobs, struct link *collector)
{
	struct recipe_loader *loader = g_new0(struct recipe_loader, 1);

	loader->jobs = jobs;
	loader->collector = collector;
	loader->sent_at = -GATHER_FOR;
	return loader;
}

void recipe_loader_destroy(struct recipe_loader *loader)
{
	jobs_cancel(&loader->job);
	g_free(loader);
}
