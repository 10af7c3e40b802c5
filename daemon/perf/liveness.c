#include "perf/liveness.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "perf/counter_set.h"

#define WORK_BYTES (1 << 20)
#define MAX_ROUNDS 32
/* A hypervisor may take a counter away for a moment, and the guest cannot tell. */
#define SILENT_ROUNDS 4

/* From every level of cache, however large. */
static void evict(const volatile void *line)
{
#ifdef __aarch64__
	__asm__ volatile("dc civac, %0; dsb sy" : : "r"(line) : "memory");
#else
	__asm__ volatile("clflush (%0); mfence; lfence" : : "r"(line) : "memory");
#endif
}

/*
 * A new thread's page faults run cold code on cold data, some of it just written by another core.
 * Then it loads a line of each page from memory, with nothing for a prefetcher to go by.
 */
static void *work(void *memory)
{
	volatile char *bytes = memory;

	for (size_t at = 0; at < WORK_BYTES; at += getpagesize()) {
		bytes[at] = 1;
		evict(bytes + at);
		(void)bytes[at];
	}
	return NULL;
}

static bool run_round(void)
{
	void *memory =
		mmap(NULL, WORK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t worker;
	bool ran;

	if (memory == MAP_FAILED)
		return false;
	evict(work);
	ran = pthread_create(&worker, NULL, work, memory) == 0 && pthread_join(worker, NULL) == 0;
	munmap(memory, WORK_BYTES);
	return ran;
}

static enum vitality watch_work(const struct counter_set *set, bool caused)
{
	struct counter_reading last = { 0 };
	int silent = 0;

	for (int round = 0; round < MAX_ROUNDS && run_round(); round++) {
		struct counter_reading now = { 0 };

		counter_set_read(set, &now, 1);
		if (now.value)
			return VITALITY_ALIVE;
		silent += now.running > last.running &&
			  now.running - last.running >= now.enabled - last.enabled;
		if (silent == SILENT_ROUNDS)
			return caused ? VITALITY_DEAD : VITALITY_UNPROVEN;
		last = now;
	}
	return VITALITY_UNPROVEN;
}

enum vitality liveness_test(const struct pmu_event *event)
{
	AUTO(counter_set) *set = counter_set_create();
	struct pmu_event whole = *event;
	struct error error;

	for (unsigned int i = 0; i < whole.variant_count; i++) {
		struct perf_event_attr *attr = &whole.variants[i].attr;

		attr->exclude_user = attr->exclude_kernel = attr->precise_ip = 0;
		attr->sample_type = 0;
	}
	if (counter_set_add_on_self(set, 0, &whole, false, &error))
		return VITALITY_UNPROVEN;
	counter_set_enable(set);
	return watch_work(set, event_is(&event->event, EVENT_NEVER_ZERO));
}
