#include "perf/event_probe.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "perf/counter.h"
#include "perf/counter_set.h"
#include "perf/cpu_list.h"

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
 * Causes misses of every kind. A new thread's page faults run uncached code on uncached data, some
 * of it just written by another core. It also flushes and loads one line a page, which no
 * prefetcher predicts.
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

static enum liveness watch_work(const GArray *set, bool caused)
{
	struct counter_reading last = { 0 };
	int silent = 0;

	for (int round = 0; round < MAX_ROUNDS && run_round(); round++) {
		struct counter_reading now = { 0 };

		counter_set_read(set, &now, 1);
		if (now.value)
			return LIVENESS_ALIVE;
		silent += now.running > last.running &&
			  now.running - last.running >= now.enabled - last.enabled;
		if (silent == SILENT_ROUNDS)
			return caused ? LIVENESS_DEAD : LIVENESS_UNPROVEN;
		last = now;
	}
	return LIVENESS_UNPROVEN;
}

enum liveness liveness_test(const struct pmu_event *event)
{
	g_autoptr(GArray) set = counter_set_create();
	struct pmu_event whole = *event;
	struct error error;

	for (unsigned int i = 0; i < whole.variant_count; i++) {
		struct perf_event_attr *attr = &whole.variants[i].attr;

		attr->exclude_user = attr->exclude_kernel = attr->precise_ip = 0;
		attr->sample_type = 0;
	}
	if (counter_set_add_on_self(set, 0, &whole, false, &error))
		return LIVENESS_UNPROVEN;
	counter_set_enable(set, true);
	return watch_work(set, event_is(&event->event, EVENT_NEVER_ZERO));
}

int event_probe_open(const struct pmu_variant *variant, uint64_t period)
{
	g_autoptr(GArray) cpus = cpu_list_online(variant->cpus);
	struct counter counter;
	int result;

	if (!cpus->len)
		return 0;
	counter = COUNTER_CLOSED(g_array_index(cpus, int, 0));
	result = counter_open(&counter, variant, period, -1);
	counter_close(&counter);
	return result;
}

static bool is_unsupported(int failure)
{
	return failure == -ENOENT || failure == -EINVAL || failure == -EOPNOTSUPP ||
	       failure == -ENODEV || failure == -ENXIO || failure == -ENODATA;
}

int event_probe_explain(const struct pmu_event *event, int failure, struct error *error)
{
	const char *name = event->event.name;

	/* The daemon does not get this far without CAP_PERFMON. */
	if (failure == -EACCES)
		return error_set(error, EPERM,
				 "not permitted to open %s: give the daemon CAP_SYS_ADMIN if "
				 "kernel.perf_event_paranoid is above 2; if not, a security module "
				 "forbids it",
				 name);
	if (failure == -EPERM)
		return error_set(error, EPERM,
				 "not permitted to open %s, though it has the capabilities: a "
				 "seccomp filter or kernel lockdown forbids it",
				 name);
	if (failure == -EBUSY)
		return error_set(error, EOPNOTSUPP,
				 "cannot open %s: another program has the counters to itself; end "
				 "it and start cachemond again",
				 name);
	if (is_unsupported(failure))
		return error_set(error, EOPNOTSUPP,
				 "this host cannot sample %s (%s): see `cachectl events`", name,
				 strerror(-failure));
	return error_set(error, -failure, "cannot open %s: %s", name, strerror(-failure));
}

static int try_variants(const struct pmu_event *event, variant_trial trial)
{
	int result = 0;

	for (unsigned int i = 0; i < event->variant_count && result == 0; i++)
		result = trial(&event->variants[i], event->fixed_period ?: event->first_period);
	return result;
}

/* Modifiers end the name, as in cycles:pp and cpu/event=0xc0/pp. */
static bool precision_was_asked_for(const char *name)
{
	const char *modifiers = strrchr(name, ':') ?: strrchr(name, '/');

	return modifiers && strchr(modifiers, 'p');
}

/* Returns whether any variant was precise. */
static bool drop_precision(struct pmu_event *event)
{
	bool dropped = false;

	for (unsigned int i = 0; i < event->variant_count; i++) {
		struct perf_event_attr *attr = &event->variants[i].attr;

		dropped |= attr->precise_ip;
		attr->precise_ip = 0;
		attr->sample_type &= ~(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_ADDR);
	}
	event->event.precise = false;
	return dropped;
}

int event_probe(struct pmu_event *event, variant_trial trial, struct error *error)
{
	struct pmu_event with_skid = *event;
	int result = try_variants(event, trial);

	if (is_unsupported(result) && !precision_was_asked_for(event->event.name) &&
	    drop_precision(&with_skid) && try_variants(&with_skid, trial) == 0) {
		*event = with_skid;
		return 0;
	}
	return result < 0 ? event_probe_explain(event, result, error) : 0;
}

int event_probe_liveness(const struct prober *prober, const struct pmu_event *event,
			 struct error *error)
{
	if (event->kind != PMU_COUNTER || event->variants[0].ibs_filter ||
	    prober->counts(event) != LIVENESS_DEAD)
		return 0;
	return error_set(error, EOPNOTSUPP,
			 "%s: it opens, but counted nothing in work that causes it, as when a "
			 "hypervisor withholds an event",
			 event->event.name);
}

static bool works(const struct prober *prober, const struct pmu_event *event)
{
	struct pmu_event tried = *event;
	struct error ignored;

	return !event_probe(&tried, prober->opens, &ignored) &&
	       !event_probe_liveness(prober, &tried, &ignored);
}

int event_probe_resolve(const struct prober *prober, const char *spec, enum pmu_purpose purpose,
			struct pmu_event *event, struct error *error)
{
	int result = pmu_resolve_ranked(prober->host, spec, purpose, 0, event, error);
	struct pmu_event lesser;
	struct error ignored;

	if (result < 0 || pmu_resolve_ranked(prober->host, spec, purpose, 1, &lesser, &ignored) ||
	    works(prober, event))
		return result;
	for (unsigned int rank = 1;
	     !pmu_resolve_ranked(prober->host, spec, purpose, rank, &lesser, &ignored); rank++) {
		if (works(prober, &lesser)) {
			*event = lesser;
			break;
		}
	}
	return 0;
}
