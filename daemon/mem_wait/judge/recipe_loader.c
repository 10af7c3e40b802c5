#include "mem_wait/judge/recipe_loader.h"

#include <string.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "mem_wait/recipe.h"

#define MAX_AWAITED 128
#define KEPT_WHILE_IDLE (60 * NS_PER_S)
#define PAUSE_AFTER_FAILURE NS_PER_S

struct recipe_loader {
	const struct resolver_context *shared;
	struct running_job *job;
	GQueue awaited; /* the ids of the sites sent, whose replies come in order */
	int64_t used;
	int64_t paused_until;
	bool has_complained;
};

static void end_job(struct recipe_loader *loader)
{
	jobs_cancel(&loader->job);
	g_queue_clear(&loader->awaited);
}

static void fail(struct recipe_loader *loader, const char *reason)
{
	end_job(loader);
	loader->paused_until = clock_monotonic() + PAUSE_AFTER_FAILURE;
	if (!loader->has_complained)
		log_line("mem-wait: cannot decode sampled code, and will try again: %s", reason);
	loader->has_complained = true;
}

static void on_reply(void *context, GByteArray *reply, const char *failure)
{
	struct recipe_loader *loader = context;
	struct site_recipe_message message;
	bool expected;

	if (!reply) {
		loader->job = NULL;
		fail(loader, failure);
		return;
	}
	expected = loader->awaited.length && reply->len == sizeof(message.recipe);
	if (expected)
		memcpy(&message.recipe, reply->data, sizeof(message.recipe));
	if (!expected || !recipe_is_valid(&message.recipe)) {
		fail(loader, "the inspector's reply is malformed");
		return;
	}
	message.site = (uintptr_t)g_queue_pop_head(&loader->awaited);
	link_send(loader->shared->collector, MESSAGE_LOAD_RECIPE, &message, sizeof(message));
}

void recipe_loader_submit(struct recipe_loader *loader, const struct site_record *record)
{
	struct packet_out request = { .data = &record->window, .size = sizeof(record->window) };
	int64_t now = clock_monotonic();

	if (now < loader->paused_until || loader->awaited.length == MAX_AWAITED ||
	    g_queue_find(&loader->awaited, ID_KEY(record->head.id)))
		return;
	loader->used = now;
	if (!loader->job)
		loader->job = jobs_stream(loader->shared->jobs,
					  &(struct packet_out){ .type = INSPECT_SITES }, on_reply,
					  loader);
	if (jobs_send(loader->job, &request) == 0)
		g_queue_push_tail(&loader->awaited, ID_KEY(record->head.id));
}

void recipe_loader_tick(struct recipe_loader *loader)
{
	if (loader->job && clock_monotonic() - loader->used > KEPT_WHILE_IDLE)
		end_job(loader);
}

struct recipe_loader *recipe_loader_create(const struct resolver_context *shared)
{
	struct recipe_loader *loader = g_new0(struct recipe_loader, 1);

	loader->shared = shared;
	return loader;
}

void recipe_loader_destroy(struct recipe_loader *loader)
{
	end_job(loader);
	g_free(loader);
}
