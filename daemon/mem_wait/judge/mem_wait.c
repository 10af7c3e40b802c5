#include "mem_wait/judge/mem_wait.h"

#include "common/clock.h"
#include "mem_wait/judge/accesses.h"
#include "mem_wait/judge/recipe_loader.h"

struct mem_wait {
	uint32_t event;
	double cycles_a_ns;
	struct accesses *accesses;
	struct recipe_loader *loader; /* NULL if it loads none */
};

struct mem_wait *mem_wait_create(const struct resolver_context *context, struct namer *namer,
				 uint32_t event)
{
	struct hardware hardware = hardware_read();
	struct mem_wait mem_wait = {
		event, hardware.cycles_a_ns, accesses_create(namer, &hardware),
		context ? recipe_loader_create(context->jobs, context->collector) : NULL
	};

	return g_memdup2(&mem_wait, sizeof(mem_wait));
}

void mem_wait_destroy(struct mem_wait *mem_wait)
{
	if (!mem_wait)
		return;
	g_clear_pointer(&mem_wait->loader, recipe_loader_destroy);
	accesses_destroy(mem_wait->accesses);
	g_free(mem_wait);
}

void mem_wait_take_site(struct mem_wait *mem_wait, const struct record *record)
{
	if (mem_wait && mem_wait->loader)
		recipe_loader_take(mem_wait->loader, (const void *)record, clock_monotonic());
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
	if (mem_wait->loader)
		recipe_loader_tick(mem_wait->loader, clock_monotonic());
}
