#include "mem_wait/judge/mem_wait.h"

#include "mem_wait/judge/pending_waits.h"
#include "mem_wait/judge/recipe_loader.h"

struct mem_wait {
	struct namer *namer;
	struct corrections *corrections;
	uint32_t event;
	struct recipe_loader *loader;
	struct pending_waits *pending;
	struct batch *batch; /* during a tick */
};

struct mem_wait *mem_wait_create(const struct resolver_context *shared, struct namer *namer,
				 struct corrections *corrections, uint32_t event)
{
	struct mem_wait mem_wait = { .namer = namer,
				     .corrections = corrections,
				     .event = event,
				     .loader = recipe_loader_create(shared),
				     .pending = pending_waits_create() };

	return g_memdup2(&mem_wait, sizeof(mem_wait));
}

void mem_wait_destroy(struct mem_wait *mem_wait)
{
	recipe_loader_destroy(mem_wait->loader);
	pending_waits_destroy(mem_wait->pending);
	g_free(mem_wait);
}

void mem_wait_take_site(struct mem_wait *mem_wait, const struct site_record *record)
{
	recipe_loader_submit(mem_wait->loader, record);
}

void mem_wait_take_evidence(struct mem_wait *mem_wait, const struct process *process,
			    const struct evidence_record *record)
{
	pending_waits_take_evidence(mem_wait->pending, process, record);
}

void mem_wait_take_sample(struct mem_wait *mem_wait, const struct raw_sample *timer_sample)
{
	struct raw_sample sample = raw_sample_copy(timer_sample);

	/* By the time of the verdict, the source of its name may have been let go. */
	namer_name(mem_wait->namer, &sample);
	sample.named.event = mem_wait->event;
	pending_waits_take_sample(mem_wait->pending, &sample);
}

static void emit(void *context, const struct raw_sample *wait)
{
	struct mem_wait *mem_wait = context;

	corrections_emit(mem_wait->corrections, mem_wait->namer, wait, mem_wait->batch);
}

void mem_wait_tick(struct mem_wait *mem_wait, const struct tick_message *tick, struct batch *batch)
{
	mem_wait->batch = batch;
	pending_waits_tick(mem_wait->pending, tick->flags & (TICK_IS_LAST | TICK_WAS_ASKED_FOR),
			   emit, mem_wait);
	mem_wait->batch = NULL;
	recipe_loader_tick(mem_wait->loader);
}
