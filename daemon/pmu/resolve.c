/* Picks the way to look a name up, then applies the kernel's rules for attributes. */
#include <inttypes.h>
#include <string.h>

#include "bpf/shared/ibs.h"
#include "bpf/shared/samples.h"
#include "common/containers.h"
#include "pmu/choose.h"
#include "pmu/names.h"

/* For an event whose frequency is unknown. */
#define FIRST_PERIOD 1000003
#define MIN_PERIOD 1009

#define IBS_LEAST_PERIOD 0x90
#define MAX_PRECISE 3

_Static_assert(PMU_PRECISE_MAX_STACK >= MAX_KERNEL_FRAMES,
	       "BPF takes a kernel stack that is shorter than its buffer to be whole");

static int choose_estimate(const struct choice *choice, struct kernel_event row)
{
	if (!choice->sampling)
		return error_set(choice->error, EOPNOTSUPP,
				 "%s is estimated from samples and cannot be counted; see it "
				 "with 'cachectl query --event %s'",
				 row.name, row.name);
	row.name = CLOCK_EVENT;
	choose_kernel_event(choice, &row);
	choice->event->kind = PMU_ESTIMATE;
	choice->event->event.source = EVENT_ESTIMATE;
	return 0;
}

/* Leaves in `name` the catalogue's spelling, where it has one. */
static int choose(const struct choice *choice, const char **name)
{
	const struct meaning *meaning = names_find_meaning(*name);
	struct pmu_event *event = choice->event;
	struct kernel_event row;
	uint64_t config;
	int result;

	/* The lesser encodings are not precise. */
	if (choice->rank && (!meaning || strchr(choice->spec->modifiers, 'p')))
		return error_set(choice->error, EOPNOTSUPP, "%s has only one encoding", *name);
	if (*choice->spec->device)
		return choose_terms(choice);
	if (meaning) {
		*name = meaning->name;
		g_strlcpy(event->event.unit, meaning->unit, sizeof(event->event.unit));
		event->first_period = meaning->first_period;
		event->min_period = meaning->min_period;
		return choose_meaning(choice, meaning);
	}

	if (names_find_kernel_event(*name, &row)) {
		*name = row.name;
		return row.traits & EVENT_ESTIMATED ? choose_estimate(choice, row)
						    : choose_kernel_event(choice, &row);
	}
	if (**name == 'r' &&
	    g_ascii_string_to_unsigned(*name + 1, 16, 0, UINT64_MAX, &config, NULL))
		return choose_raw(choice, config);
	result = choose_native(choice);
	return result == -ENOENT ? names_unknown(choice->host, *name, choice->error) : result;
}

static int check_period(const struct choice *choice)
{
	const struct pmu_event *event = choice->event;
	uint64_t period = choice->spec->period, least = 1;

	if (!period)
		return 0;
	if (!choice->sampling)
		return error_set(choice->error, EINVAL,
				 "%s: a count has no period; leave period= out", event->event.name);
	if (event->variants[0].ibs_filter)
		least = IBS_LEAST_PERIOD;
	else if (event->kind != PMU_COUNTER)
		least = event->min_period;
	if (period < least)
		return error_set(choice->error, EINVAL,
				 "%s: the period must be %" PRIu64 " or more", event->event.name,
				 least);
	return 0;
}

static unsigned int least_max_precise(const struct pmu_host *host)
{
	unsigned int least = MAX_PRECISE;

	ARRAY_FOR_EACH(const struct pmu_device, core, i, host->cores)
		least = MIN(least, core->max_precise);
	return least;
}

static int apply_modifiers(const struct choice *choice, struct pmu_variant *variant)
{
	const char *modifiers = choice->spec->modifiers, *name = choice->event->event.name;
	bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');
	enum pmu_kind kind = choice->event->kind;
	unsigned int precise = 0;

	for (const char *at = modifiers; *at; at++)
		precise += *at == 'p';
	if (user != kernel) {
		/* The clocks share one interrupt, and their counts ignore these bits. */
		if (kind == PMU_CLOCK || kind == PMU_ESTIMATE || variant->ibs_filter)
			return error_set(choice->error, EOPNOTSUPP,
					 "%s: this event cannot be limited to one mode; leave the "
					 "modifier out, and give reports --user or --kernel",
					 name);
		variant->attr.exclude_user = kernel;
		variant->attr.exclude_kernel = user;
		variant->attr.exclude_hv = 1;
	}
	if (!precise || !choice->sampling || kind == PMU_CLOCK || kind == PMU_ESTIMATE ||
	    variant->ibs_filter)
		return 0;
	/* Arm's driver would accept precise_ip and ignore it. */
	if (precise > (kind == PMU_SOFTWARE ? MAX_PRECISE : least_max_precise(choice->host)))
		return error_set(choice->error, EOPNOTSUPP,
				 "%s: this host's counters are not that precise; use fewer 'p's",
				 name);
	variant->attr.precise_ip = MAX(variant->attr.precise_ip, precise);
	return 0;
}

static void apply_rules(const struct choice *choice, struct perf_event_attr *attr)
{
	attr->size = sizeof(*attr);
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if (!choice->sampling) {
		attr->precise_ip = 0;
		attr->sample_type = 0;
		return;
	}
	/* Otherwise PEBS gathers records in batches, and BPF sees only the last of each. */
	attr->wakeup_events = 1;
	/* Otherwise a program that can call bpf_get_stack() is refused with EPROTO. */
	if (attr->precise_ip) {
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr->sample_max_stack = MIN(PMU_PRECISE_MAX_STACK, choice->host->max_stack);
	}
}

static int finish(const struct choice *choice)
{
	struct pmu_event *event = choice->event;
	const struct perf_event_attr *first = &event->variants[0].attr;

	if (choice->sampling && event->kind == PMU_CLOCK &&
	    first->config != PERF_COUNT_SW_CPU_CLOCK)
		return error_set(choice->error, EOPNOTSUPP,
				 "%s: only 'cachectl stat' counts it; sample cpu-clock instead",
				 event->event.name);
	event->event.config = first->config;
	event->event.config1 = first->config1;
	event->event.precise = true;
	pmu_classify(&event->event);
	if (!choice->sampling)
		event->first_period = 0;
	event->fixed_period = choice->spec->period / event->period_step * event->period_step;
	for (unsigned int i = 0; i < event->variant_count; i++) {
		struct pmu_variant *variant = &event->variants[i];
		int result = apply_modifiers(choice, variant);

		if (result)
			return result;
		apply_rules(choice, &variant->attr);
		if (event->kind == PMU_COUNTER && !variant->ibs_filter &&
		    variant->attr.precise_ip < 2)
			event->event.precise = false;
	}
	return check_period(choice);
}

int pmu_resolve_ranked(const struct pmu_host *host, const char *text, enum pmu_purpose purpose,
		       unsigned int rank, struct pmu_event *event, struct error *error)
{
	struct spec spec;
	struct choice choice = { host, &spec, purpose == PMU_TO_SAMPLE, rank, event, error };
	const char *name = spec.name;
	int result = spec_parse(text, &spec, error);

	*event = (struct pmu_event){
		.event.unit = "events",
		.first_period = FIRST_PERIOD,
		.min_period = MIN_PERIOD,
		.period_step = 1,
	};
	if (!result)
		result = choose(&choice, &name);
	if (result)
		return result;
	g_snprintf(event->event.name, sizeof(event->event.name), "%s%s%s", name,
		   *spec.modifiers && !*spec.device ? ":" : "", spec.modifiers);
	return finish(&choice);
}

int pmu_resolve(const struct pmu_host *host, const char *spec, struct pmu_event *event,
		struct error *error)
{
	return pmu_resolve_ranked(host, spec, PMU_TO_SAMPLE, 0, event, error);
}

int pmu_resolve_counter(const struct pmu_host *host, const char *spec, struct pmu_event *event,
			struct error *error)
{
	return pmu_resolve_ranked(host, spec, PMU_TO_COUNT, 0, event, error);
}

char *pmu_name_with_ibs(const struct pmu_host *host, const char *name)
{
	g_autofree char *exact = g_strdup_printf("%.*s:p", (int)strcspn(name, ":"), name);
	struct pmu_event event;
	struct error ignored;

	if (pmu_resolve(host, exact, &event, &ignored) || !event.variants[0].ibs_filter)
		return NULL;
	return g_steal_pointer(&exact);
}
