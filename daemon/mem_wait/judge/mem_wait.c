#include "mem_wait/judge/mem_wait.h"

#include "mem_wait/judge/pending_waits.h"
#include "mem_wait/judge/recipe_loader.h"

struct mem_wait {
	struct namer *namer;
	struct corrections *corrections;
	uint32_t event;
	struct site_armer *armer;
	struct wait_ledger *ledger;
	struct batch *batch; /* during a tick */
};

struct mem_wait *mem_wait_create(const struct peers *peers, struct namer *namer,
				 struct corrections *corrections, uint32_t event)
{
	struct mem_wait mem_wait = { .namer = namer,
				     .corrections = corrections,
				     .event = event,
				     .armer = site_armer_create(peers),
				     .ledger = wait_ledger_create() };

	return g_memdup2(&mem_wait, sizeof(mem_wait));
}

void mem_wait_destroy(struct mem_wait *mem_wait)
{
	site_armer_destroy(mem_wait->armer);
	wait_ledger_destroy(mem_wait->ledger);
	g_free(mem_wait);
}

void mem_wait_take_site(struct mem_wait *mem_wait, const struct site_record *record)
{
	site_armer_submit(mem_wait->armer, record);
}

void mem_wait_take_evidence(struct mem_wait *mem_wait, const struct process *process,
			    const struct evidence_record *record)
{
	wait_ledger_take_evidence(mem_wait->ledger, process, record);
}

void mem_wait_take_sample(struct mem_wait *mem_wait, const struct raw_sample *timer_sample)
{
	struct raw_sample sample = raw_sample_copy(timer_sample);

	/* By the time of the verdict, the source of its name may have been let go. */
	namer_name(mem_wait->namer, &sample);
	sample.named.event = mem_wait->event;
	wait_ledger_take_sample(mem_wait->ledger, &sample);
}

static void emit(void *context, const struct raw_sample *wait)
{
	struct mem_wait *mem_wait = context;

	corrections_emit(mem_wait->corrections, mem_wait->namer, wait, mem_wait->batch);
}

void mem_wait_tick(struct mem_wait *mem_wait, const struct tick_message *tick, struct batch *batch)
{
	mem_wait->batch = batch;
	wait_ledger_tick(mem_wait->ledger, tick->flags & (TICK_IS_LAST | TICK_WAS_ASKED_FOR), emit,
			 mem_wait);
	mem_wait->batch = NULL;
	site_armer_tick(mem_wait->armer);
}
