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

struct mem_wait {
	struct namer *namer;
	uint32_t event;
	struct pending_waits *pending;

	/* For load_recipe() */
	const struct resolver_context *context; /* NULL if it loads none */
	struct running_job *job;
	GQueue awaited; /* the ids of the sites sent, whose replies come in order */
	int64_t used;
	int64_t paused_until;
	bool has_complained;
};

static void end_job(struct mem_wait *mem_wait)
{
	jobs_cancel(&mem_wait->job);
	g_queue_clear(&mem_wait->awaited);
}

static void fail(struct mem_wait *mem_wait, const char *reason)
{
	end_job(mem_wait);
	mem_wait->paused_until = clock_monotonic() + PAUSE_AFTER_FAILURE;
	if (!mem_wait->has_complained)
		log_line("mem-wait: cannot decode sampled code, and will try again: %s", reason);
	mem_wait->has_complained = true;
}

static void on_reply(void *context, GByteArray *reply, const char *failure)
{
	struct mem_wait *mem_wait = context;
	struct site_recipe_message message;
	bool expected;

	if (!reply) {
		mem_wait->job = NULL;
		fail(mem_wait, failure);
		return;
	}
	expected = mem_wait->awaited.length && reply->len == sizeof(message.recipe);
	if (expected)
		memcpy(&message.recipe, reply->data, sizeof(message.recipe));
	if (!expected || !recipe_is_valid(&message.recipe)) {
		fail(mem_wait, "the inspector's reply is malformed");
		return;
	}
	message.site = (uintptr_t)g_queue_pop_head(&mem_wait->awaited);
	link_send(mem_wait->context->collector, MESSAGE_LOAD_RECIPE, &message, sizeof(message));
}

/*
 * Has the inspector decode a site that BPF announced, and sends its recipe to the collector. What
 * fails is dropped, since BPF announces a site again for as long as it stays hot.
 */
static void load_recipe(struct mem_wait *mem_wait, const struct site_record *record)
{
	struct packet_out request = { .data = &record->window, .size = sizeof(record->window) };
	int64_t now = clock_monotonic();

	if (now < mem_wait->paused_until || mem_wait->awaited.length == MAX_AWAITED ||
	    g_queue_find(&mem_wait->awaited, ID_KEY(record->head.id)))
		return;
	mem_wait->used = now;
	if (!mem_wait->job)
		mem_wait->job = jobs_stream(mem_wait->context->jobs,
					    &(struct packet_out){ .type = INSPECT_SITES }, on_reply,
					    mem_wait);
	if (jobs_send(mem_wait->job, &request) == 0)
		g_queue_push_tail(&mem_wait->awaited, ID_KEY(record->head.id));
}

struct mem_wait *mem_wait_create(const struct resolver_context *context, struct namer *namer,
				 uint32_t event)
{
	struct mem_wait mem_wait = { namer, event, pending_waits_create(), .context = context };

	return g_memdup2(&mem_wait, sizeof(mem_wait));
}

void mem_wait_destroy(struct mem_wait *mem_wait)
{
	if (!mem_wait)
		return;
	end_job(mem_wait);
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
	if (record->type == RECORD_SITE && mem_wait->context)
		load_recipe(mem_wait, (const void *)record);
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
	if (clock_monotonic() - mem_wait->used > KEPT_WHILE_IDLE)
		end_job(mem_wait);
}
