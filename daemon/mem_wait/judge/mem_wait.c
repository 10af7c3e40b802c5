#include "mem_wait/judge/mem_wait.h"

#include <string.h>

#include "bpf/shared/mem_wait/site_record.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "mem_wait/judge/accesses.h"
#include "mem_wait/recipe.h"

#define MAX_AWAITED 128
#define KEPT_WHILE_IDLE (60 * NS_PER_S)
#define PAUSE_AFTER_FAILURE NS_PER_S

struct mem_wait {
	uint32_t event;
	double cycles_a_ns;
	struct accesses *accesses;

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
	struct hardware hardware = hardware_read();
	struct mem_wait mem_wait = { event, hardware.cycles_a_ns, accesses_create(namer, &hardware),
				     .context = context };

	return g_memdup2(&mem_wait, sizeof(mem_wait));
}

void mem_wait_destroy(struct mem_wait *mem_wait)
{
	if (!mem_wait)
		return;
	end_job(mem_wait);
	accesses_destroy(mem_wait->accesses);
	g_free(mem_wait);
}

void mem_wait_take_site(struct mem_wait *mem_wait, const struct record *record)
{
	if (mem_wait && mem_wait->context)
		load_recipe(mem_wait, (const void *)record);
}

void mem_wait_take_access(struct mem_wait *mem_wait, const struct access_record *record,
			  const struct raw_sample *sample)
{
	struct raw_sample wait = *sample;

	if (!mem_wait)
		return;
	wait.named.event = mem_wait->event;
	accesses_take(mem_wait->accesses, record, &wait);
}

void mem_wait_take_precise(struct mem_wait *mem_wait, const struct access_record *record,
			   const struct raw_sample *sample, const struct event *event)
{
	struct access_record access = *record;
	enum level level = event_is(event, EVENT_CONTENTION)
				   ? LEVEL_OTHER_CORE
				   : hardware_level_of(record->data_source);

	if (!mem_wait)
		return;
	if (event_is(event, EVENT_STORES) || hardware_says_store(record->data_source))
		access.shape.traits = ACCESS_WRITES;
	accesses_take_precise(mem_wait->accesses, &access, sample,
			      event_is(event, EVENT_PRIVATE_MISSES), level,
			      (uint32_t)(record->latency_cycles / mem_wait->cycles_a_ns));
}

struct diagnosis *mem_wait_diagnose(struct mem_wait *mem_wait, const struct raw_sample *sample,
				    const struct event *event)
{
	if (!mem_wait || !event->precise || !event_is(event, EVENT_PRIVATE_MISSES))
		return NULL;
	return accesses_diagnose(mem_wait->accesses, sample);
}

void mem_wait_tick(struct mem_wait *mem_wait, const struct batch *batch, bool hurry,
		   wait_callback *emit, void *context)
{
	if (!mem_wait)
		return;
	accesses_tick(mem_wait->accesses, batch, hurry, emit, context);
	if (clock_monotonic() - mem_wait->used > KEPT_WHILE_IDLE)
		end_job(mem_wait);
}
