#include "mem_wait/judge/recipe_loader.h"

#include <string.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "mem_wait/recipe.h"

#define MAX_AWAITED 128
#define KEPT_WHILE_IDLE (60 * NS_PER_S)
#define PAUSE_AFTER_FAILURE NS_PER_S

struct site_armer {
	const struct peers *peers;
	struct running_job *job;
	GQueue awaited; /* the ids of the sites sent, whose replies come in order */
	int64_t used;
	int64_t paused_until;
	bool has_complained;
};

static void end_job(struct site_armer *armer)
{
	jobs_cancel(&armer->job);
	g_queue_clear(&armer->awaited);
}

static void fail(struct site_armer *armer, const char *reason)
{
	end_job(armer);
	armer->paused_until = clock_monotonic() + PAUSE_AFTER_FAILURE;
	if (!armer->has_complained)
		log_line("mem-wait: cannot decode sampled code, and will try again: %s", reason);
	armer->has_complained = true;
}

static void on_reply(void *context, GByteArray *reply, const char *failure)
{
	struct site_armer *armer = context;
	struct site_arming arming;
	bool expected;

	if (!reply) {
		armer->job = NULL;
		fail(armer, failure);
		return;
	}
	expected = armer->awaited.length && reply->len == sizeof(arming.recipe);
	if (expected)
		memcpy(&arming.recipe, reply->data, sizeof(arming.recipe));
	if (!expected || !recipe_is_valid(&arming.recipe)) {
		fail(armer, "the inspector's reply is malformed");
		return;
	}
	arming.site = (uintptr_t)g_queue_pop_head(&armer->awaited);
	link_send(armer->peers->collector, MESSAGE_ARM_SITE, &arming, sizeof(arming));
}

void site_armer_submit(struct site_armer *armer, const struct site_record *record)
{
	struct packet_out request = { .data = &record->window, .size = sizeof(record->window) };
	int64_t now = clock_monotonic();

	if (now < armer->paused_until || armer->awaited.length == MAX_AWAITED ||
	    g_queue_find(&armer->awaited, ID_KEY(record->head.id)))
		return;
	armer->used = now;
	if (!armer->job)
		armer->job =
			jobs_stream(armer->peers->jobs,
				    &(struct packet_out){ .type = INSPECT_SITES }, on_reply, armer);
	if (jobs_send(armer->job, &request) == 0)
		g_queue_push_tail(&armer->awaited, ID_KEY(record->head.id));
}

void site_armer_tick(struct site_armer *armer)
{
	if (armer->job && clock_monotonic() - armer->used > KEPT_WHILE_IDLE)
		end_job(armer);
}

struct site_armer *site_armer_create(const struct peers *peers)
{
	struct site_armer *armer = g_new0(struct site_armer, 1);

	armer->peers = peers;
	return armer;
}

void site_armer_destroy(struct site_armer *armer)
{
	end_job(armer);
	g_free(armer);
}
