#include "perf/event_probe.h"

#include <string.h>

#include "perf/counter.h"
#include "perf/cpu_list.h"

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

	if (failure == -EACCES || failure == -EPERM)
		return error_set(error, EPERM,
				 "not permitted to open %s: run as root, with CAP_PERFMON and "
				 "CAP_SYS_ADMIN",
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

/* Returns whether there was any. */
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

int event_probe_life(const struct prober *prober, const struct pmu_event *event,
		     struct error *error)
{
	if (event->kind != PMU_COUNTER || event->variants[0].ibs_filter ||
	    prober->counts(event) != VITALITY_DEAD)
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
	       !event_probe_life(prober, &tried, &ignored);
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
