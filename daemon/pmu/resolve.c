/* From a name to an event: looks it up in one of several ways, then applies the kernel's rules. */
#include <inttypes.h>
#include <string.h>

#include "bpf/shared/ibs.h"
#include "bpf/shared/samples.h"
#include "common/containers.h"
#include "pmu/names.h"
#include "pmu/spec.h"

/* For an event whose frequency is unknown. */
#define FIRST_PERIOD 1000003
#define MIN_PERIOD 1009

#define SET_TEXT(field, ...) g_snprintf((field), sizeof(field), __VA_ARGS__)

#define IBS_OP_COUNT_OPS (1ULL << 19)
#define IBS_FETCH_JITTER (1ULL << 57)
#define IBS_PERIOD_STEP 16
#define IBS_LEAST_PERIOD 0x90
/* Most IBS interrupts are for hits, so this floor, not the rate, bounds what they cost. */
#define IBS_MIN_PERIOD 0xffff0

#define CLOCK_MIN_PERIOD 10000
#define MAX_PRECISE 3

_Static_assert(PMU_PRECISE_MAX_STACK >= MAX_KERNEL_FRAMES,
	       "BPF takes a kernel stack that is shorter than its buffer to be whole");

struct choice {
	const struct pmu_host *host;
	const struct spec *spec;
	bool sampling; /* else counting */
	unsigned int rank; /* how many of a meaning's usable rows to pass over */
	struct pmu_event *event; /* starts zeroed but for its name, unit and periods */
	struct error *error;
};

static struct pmu_variant *add_variant(const struct choice *choice, const struct pmu_device *device,
				       uint64_t config)
{
	struct pmu_event *event = choice->event;
	struct pmu_variant *variant = &event->variants[event->variant_count++];

	variant->attr.type = device->type;
	variant->attr.config = config;
	/* Time in a guest has no address here that means anything. IBS takes no exclusions. */
	variant->attr.exclude_guest = device->core;
	if (choice->host->cores->len > 1)
		SET_TEXT(variant->cpus, "%s", device->cpus);
	if (event->variant_count == 1)
		SET_TEXT(event->event.cpu, "%s", device->model.id);
	return variant;
}

static void add_generic(const struct choice *choice, const struct pmu_device *core,
			const struct kernel_event *row)
{
	struct pmu_variant *variant = add_variant(choice, core, row->config);
	/* Arm's driver in 6.1 refuses a PMU's type here, but finds the PMU from the CPU. */
	bool found_by_cpu = core->model.kind & CORES_ANY_ARM && choice->sampling;

	variant->attr.type = row->type;
	if (choice->host->cores->len > 1 && !found_by_cpu)
		variant->attr.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
	choice->event->event.generic = true;
}

static void make_ibs(struct pmu_event *event, struct pmu_variant *variant, uint32_t filter)
{
	variant->ibs_filter = filter;
	variant->attr.sample_type = PERF_SAMPLE_RAW;
	if (!ibs_is_fetch(filter))
		variant->attr.sample_type |=
			PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
	event->first_period = IBS_MIN_PERIOD;
	event->min_period = IBS_MIN_PERIOD;
	event->period_step = IBS_PERIOD_STEP;
}

static const struct pmu_device *ibs_device(const struct pmu_host *host, uint32_t filter)
{
	return pmu_host_device(host, ibs_is_fetch(filter) ? "ibs_fetch" : "ibs_op");
}

static bool has_pebs(const struct pmu_device *core)
{
	return core->max_precise >= 2;
}

static bool usable(const struct choice *choice, const struct pmu_device *core,
		   const struct encoding *row)
{
	if (!(row->cores & core->model.kind))
		return false;
	if (row->flags & ENCODING_SERVER && !core->model.server)
		return false;
	if (row->flags & ENCODING_IBS)
		return choice->sampling && !strpbrk(choice->spec->modifiers, "uk") &&
		       ibs_device(choice->host, row->config);
	/* A kernel that does not know the model would silently ignore config1. */
	if (row->flags & ENCODING_FRONTEND)
		return has_pebs(core) && pmu_device_has_format(core, "frontend");
	/* Arm's driver opens any number, but sysfs lists the common events that are there. */
	if (core->model.kind & CORES_ARM && (row->config & ~0x4000) < 0x40)
		return pmu_device_has_event(core, row->native);
	return true;
}

static void add_row(const struct choice *choice, const struct pmu_device *core,
		    const struct encoding *row)
{
	struct event *event = &choice->event->event;
	struct pmu_variant *variant;
	struct kernel_event generic;

	if (row->flags & ENCODING_GENERIC && names_find_kernel_event(row->native, &generic)) {
		add_generic(choice, core, &generic);
	} else if (row->flags & ENCODING_IBS) {
		variant = add_variant(choice, ibs_device(choice->host, row->config),
				      ibs_is_fetch(row->config) ? IBS_FETCH_JITTER
								: IBS_OP_COUNT_OPS);
		make_ibs(choice->event, variant, row->config);
	} else {
		variant = add_variant(choice, core, row->config);
		variant->attr.config1 = row->config1;
		if (row->flags & ENCODING_PEBS && has_pebs(core)) {
			variant->attr.precise_ip = 2;
			variant->attr.sample_type =
				row->flags & ENCODING_ADDRESS ? PERF_SAMPLE_ADDR : 0;
		}
	}
	if (!*event->native) {
		SET_TEXT(event->native, "%s", row->native);
		SET_TEXT(event->description, "%s%s", row->description,
			 event->generic ? " (the kernel's generic event)" : "");
	} else if (!strstr(event->native, row->native)) {
		g_strlcat(event->native, " + ", sizeof(event->native));
		g_strlcat(event->native, row->native, sizeof(event->native));
	}
}

static bool is_asked_for(const struct choice *choice, const struct encoding *row,
			 const struct meaning *meaning)
{
	if (!meaning)
		return spec_same_name(row->native, choice->spec->name);
	/* IBS interrupts for hits too, and a CPU has one such unit for all programs. */
	if (row->flags & ENCODING_IBS && !strchr(choice->spec->modifiers, 'p'))
		return false;
	return !g_strcmp0(row->meaning, meaning->name);
}

static const struct encoding *find_row(const struct choice *choice, const struct pmu_device *core,
				       const struct meaning *meaning)
{
	unsigned int rank = 0;

	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (is_asked_for(choice, row, meaning) && usable(choice, core, row) &&
		    rank++ == choice->rank)
			return row;
	return NULL;
}

static int not_on_this_cpu(const struct choice *choice)
{
	const struct cpu_model *model = &choice->host->model;

	if (!choice->host->cores->len)
		return pmu_no_counters(choice->spec->name, choice->error);
	return error_set(choice->error, EOPNOTSUPP,
			 "%s: this CPU (%s) offers no such event that cachemon can %s; 'cachectl "
			 "events' lists what it has, and rNNNN gives any event by number",
			 choice->spec->name, model->name ?: model->id,
			 choice->sampling ? "sample" : "count");
}

static int add_terms(const struct choice *choice, const struct pmu_device *device,
		     const char *terms)
{
	struct pmu_variant *variant = add_variant(choice, device, 0);
	struct event *event = &choice->event->event;
	int result = spec_apply_terms(device, terms, &variant->attr, choice->error);

	if (result)
		return error_set(choice->error, -result, "%s: %s", choice->spec->name,
				 choice->error->text);
	if (!*event->native) {
		SET_TEXT(event->native, "%s", choice->spec->name);
		SET_TEXT(event->description, "event %#llx of the %s PMU, taken literally",
			 variant->attr.config, device->name);
	}
	return 0;
}

/*
 * The catalogue's best row for each kind of core. With no `meaning` it is a vendor's name, which
 * sysfs may know too. Cores with no like event are left out, and the description says so.
 */
static int choose_rows(const struct choice *choice, const struct meaning *meaning)
{
	g_autoptr(GString) left_out = g_string_new(NULL);
	struct event *event = &choice->event->event;
	const char *name = choice->spec->name;
	const struct encoding *first = NULL;

	ARRAY_FOR_EACH(struct pmu_device, core, i, choice->host->cores) {
		const struct encoding *row = find_row(choice, core, meaning);
		int result = 0;

		first = first ?: row;
		/* Rows that measure the same thing are described in the same words. */
		if (row && (!meaning || g_str_equal(row->description, first->description)))
			add_row(choice, core, row);
		else if (!meaning && !core->assumed && pmu_device_has_event(core, name))
			result = add_terms(choice, core, name);
		else
			g_string_append_printf(left_out, "; not on the %s cores", core->name);
		if (result)
			return result;
	}
	if (!choice->event->variant_count)
		return meaning || names_is_native(name)
			       ? not_on_this_cpu(choice)
			       : names_unknown(choice->host, name, choice->error);
	g_strlcat(event->description, left_out->str, sizeof(event->description));
	return 0;
}

static void choose_software(struct pmu_event *event, uint64_t config)
{
	bool clock = config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK;
	bool fault = config == PERF_COUNT_SW_PAGE_FAULTS ||
		     config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
		     config == PERF_COUNT_SW_PAGE_FAULTS_MAJ;

	event->kind = clock ? PMU_CLOCK : PMU_SOFTWARE;
	event->event.source = EVENT_SOFTWARE;
	event->min_period = clock ? CLOCK_MIN_PERIOD : 1;
	event->first_period = event->min_period;
	event->variant_count = 1;
	event->variants[0].attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = config,
		.sample_type = fault ? PERF_SAMPLE_ADDR : 0,
	};
}

static int choose_kernel_event(const struct choice *choice, const struct kernel_event *row)
{
	struct event *event = &choice->event->event;

	SET_TEXT(event->native, "%s", row->name);
	SET_TEXT(event->unit, "%s", row->unit);
	SET_TEXT(event->description, "%s", row->description);
	if (row->type == PERF_TYPE_SOFTWARE) {
		choose_software(choice->event, row->config);
		return 0;
	}
	ARRAY_FOR_EACH(struct pmu_device, core, i, choice->host->cores)
		add_generic(choice, core, row);
	return choice->event->variant_count ? 0 : not_on_this_cpu(choice);
}

static int choose_raw(const struct choice *choice, uint64_t config)
{
	const GPtrArray *cores = choice->host->cores;
	struct event *event = &choice->event->event;

	if (!cores->len)
		return not_on_this_cpu(choice);
	/* Arm's cores share their numbering; the two halves of an x86 hybrid do not. */
	if (cores->len > 1 && !(choice->host->model.kind & CORES_ANY_ARM))
		return error_set(choice->error, EOPNOTSUPP,
				 "%s: a number means different things on this CPU's kinds of core; "
				 "name one, as in cpu_core/config=0x%s/",
				 choice->spec->name, choice->spec->name + 1);
	ARRAY_FOR_EACH(struct pmu_device, core, i, cores)
		add_variant(choice, core, config);
	SET_TEXT(event->native, "%s", choice->spec->name);
	SET_TEXT(event->description, "a raw event, taken literally");
	return 0;
}

static int no_such_device(const struct choice *choice)
{
	const struct spec *spec = choice->spec;
	const GPtrArray *cores = choice->host->cores;
	struct kernel_event row;

	if (names_find_meaning(spec->device) || names_find_kernel_event(spec->device, &row))
		return error_set(choice->error, EINVAL, "%s: the only term of %s is period=N",
				 spec->name, spec->device);
	if (!cores->len)
		return pmu_no_counters(spec->name, choice->error);
	return error_set(choice->error, EOPNOTSUPP,
			 "%s: this host has no PMU called %s; that of its cores is %s", spec->name,
			 spec->device, ((struct pmu_device *)cores->pdata[0])->name);
}

static int choose_software_terms(const struct choice *choice)
{
	uint64_t config = choice->event->variants[0].attr.config;

	*choice->event->event.cpu = '\0';
	for (const struct kernel_event *row = catalogue_kernel_events; row->name; row++)
		if (row->type == PERF_TYPE_SOFTWARE && row->config == config &&
		    !(row->traits & EVENT_ESTIMATED))
			return choose_kernel_event(choice, row);
	return not_on_this_cpu(choice);
}

/* DEVICE/TERMS/. */
static int choose_terms(const struct choice *choice)
{
	const struct spec *spec = choice->spec;
	const struct pmu_device *device = pmu_host_device(choice->host, spec->device);
	bool ibs = g_str_equal(spec->device, "ibs_op") || g_str_equal(spec->device, "ibs_fetch");
	int result;

	if (!device)
		return no_such_device(choice);
	/* The rest count a whole socket, or take pointers and kernel addresses as terms. */
	if (!device->core && device->type != PERF_TYPE_SOFTWARE &&
	    !(choice->sampling ? ibs : g_str_equal(device->name, "msr")))
		return error_set(choice->error, EOPNOTSUPP,
				 "%s: cachemon cannot %s the %s PMU for a process; use perf for it",
				 spec->name, choice->sampling ? "sample" : "count", device->name);
	result = add_terms(choice, device, spec->terms);
	if (result)
		return result;
	if (ibs)
		make_ibs(choice->event, choice->event->variants,
			 g_str_equal(device->name, "ibs_op") ? IBS_OP_ANY : IBS_FETCH_ANY);
	return device->type == PERF_TYPE_SOFTWARE ? choose_software_terms(choice) : 0;
}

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
		return choose_rows(choice, meaning);
	}
	if (names_find_kernel_event(*name, &row)) {
		*name = row.name;
		return row.traits & EVENT_ESTIMATED ? choose_estimate(choice, row)
						    : choose_kernel_event(choice, &row);
	}
	if (**name == 'r' &&
	    g_ascii_string_to_unsigned(*name + 1, 16, 0, UINT64_MAX, &config, NULL))
		return choose_raw(choice, config);
	return choose_rows(choice, NULL);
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
