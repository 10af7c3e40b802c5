#include "mem_wait/judge/mem_wait.h"

#include <string.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "mem_wait/judge/pending_waits.h"
#include "mem_wait/recipe.h"

#define MAX_AWAITED 128
#define KEPT_WHILE_IDLE (60 * NS_PER_S)
#define PAUSE_AFTER_FAILURE NS_PER_S

/*
 * Has the inspector decode each site that BPF announces, and sends its recipe to the collector.
 * What fails is dropped, since BPF announces a site again for as long as it stays hot.
 */
struct recipe_loader {
	const struct resolver_context *context; /* NULL if it is not to do so */
	struct running_job *job;
	GQueue awaited; /* the ids of the sites sent, whose replies come in order */
	int64_t used;
	int64_t paused_until;
	bool has_complained;
};

struct mem_wait {
	struct namer *namer;
	uint32_t event;
	struct recipe_loader loader;
	struct pending_waits *pending;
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
	link_send(loader->context->collector, MESSAGE_LOAD_RECIPE, &message, sizeof(message));
}

static void load_recipe(struct recipe_loader *loader, const struct site_record *record)
{
	struct packet_out request = { .data = &record->window, .size = sizeof(record->window) };
	int64_t now = clock_monotonic();

	if (now < loader->paused_until || loader->awaited.length == MAX_AWAITED ||
	    g_queue_find(&loader->awaited, ID_KEY(record->head.id)))
		return;
	loader->used = now;
	if (!loader->job)
		loader->job = jobs_stream(loader->context->jobs,
					  &(struct packet_out){ .type = INSPECT_SITES }, on_reply,
					  loader);
	if (jobs_send(loader->job, &request) == 0)
		g_queue_push_tail(&loader->awaited, ID_KEY(record->head.id));
}

struct mem_wait *mem_wait_create(const struct resolver_context *context, struct namer *namer,
				 uint32_t event)
{
	struct mem_wait mem_wait = { .namer = namer,
				     .event = event,
				     .loader.context = context,
				     .pending = pending_waits_create() };

	return g_memdup2(&mem_wait, sizeof(mem_wait));
}

void mem_wait_destroy(struct mem_wait *mem_wait)
{
	if (!mem_wait)
		return;
	end_job(&mem_wait->loader);
	pending_waits_destroy(mem_wait->pending);
	g_free(mem_wait);
}

uint64_t mem_wait_process_of(const struct record *record)
{
	const struct evidence_record *evidence = (const void *)record;

	return record->type == RECORD_EVIDENCE ? evidence->process : 0;
}

void mem_wait_take_record(struct mem_wait *mem_wait, const struct record *record,
			  const struct process *process)
{
	if (!mem_wait)
		return;
	if (record->type == RECORD_SITE && mem_wait->loader.context)
		load_recipe(&mem_wait->loader, (const void *)record);
	else if (record->type == RECORD_EVIDENCE && process)
		pending_waits_take_evidence(mem_wait->pending, process, (const void *)record);
}

void mem_wait_take_sample(struct mem_wait *mem_wait, const struct raw_sample *timer_sample)
{
	struct raw_sample sample;

	if (!mem_wait)
		return;
	sample = raw_sample_copy(timer_sample);
	/* It is named now, since its file or process may be forgotten before the verdict. */
	if (!sample.named.leaf.symbol)
		namer_name(mem_wait->namer, &sample);
	sample.named.event = mem_wait->event;
	pending_waits_take_sample(mem_wait->pending, &sample);
}

void mem_wait_tick(struct mem_wait *mem_wait, bool hurry, wait_callback *emit, void *context)
{
	if (!mem_wait)
		return;
	pending_waits_tick(mem_wait->pending, hurry, emit, context);
	if (clock_monotonic() - mem_wait->loader.used > KEPT_WHILE_IDLE)
		end_job(&mem_wait->loader);
}
