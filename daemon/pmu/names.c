#include "pmu/names.h"

#include "common/spelling.h"
#include "pmu/spec.h"

/* In the order of enum perf_hw_cache_id and enum perf_hw_cache_op_id. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const accesses[] = { "loads", "stores", "prefetches" };
static const char *const misses[] = { "load-misses", "store-misses", "prefetch-misses" };

#define CACHE_EVENT_COUNT (G_N_ELEMENTS(caches) * G_N_ELEMENTS(accesses) * 2)

static char *cache_event(size_t index, uint64_t *config)
{
	size_t cache = index % G_N_ELEMENTS(caches);
	size_t op = index / G_N_ELEMENTS(caches) % G_N_ELEMENTS(accesses);
	size_t missed = index / G_N_ELEMENTS(caches) / G_N_ELEMENTS(accesses);

	*config = cache | op << 8 | missed << 16;
	return g_strdup_printf("%s-%s", caches[cache], missed ? misses[op] : accesses[op]);
}

static uint32_t cache_event_traits(uint64_t config)
{
	uint8_t cache = config;

	if (cache == PERF_COUNT_HW_CACHE_L1I || cache == PERF_COUNT_HW_CACHE_ITLB)
		return EVENT_ABOUT_CODE | (config >> 16 ? EVENT_CODE_MISSES : 0);
	if (config == (PERF_COUNT_HW_CACHE_L1D | PERF_COUNT_HW_CACHE_OP_WRITE << 8))
		return EVENT_ABOUT_DATA | EVENT_STORES;
	return cache == PERF_COUNT_HW_CACHE_BPU ? 0 : EVENT_ABOUT_DATA;
}

const struct meaning *names_find_meaning(const char *name)
{
	for (const struct meaning *meaning = catalogue_meanings; meaning->name; meaning++)
		if (spec_same_name(meaning->name, name))
			return meaning;
	return NULL;
}

bool names_find_kernel_event(const char *name, struct kernel_event *found)
{
	for (const struct kernel_event *row = catalogue_kernel_events; row->name; row++) {
		*found = *row;
		if (spec_same_name(row->name, name))
			return true;
		found->name = row->alias;
		if (row->alias && spec_same_name(row->alias, name))
			return true;
	}
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
		uint64_t config;
		g_autofree char *spelling = cache_event(i, &config);

		if (!spec_same_name(spelling, name))
			continue;
		*found = (struct kernel_event){
			.name = name,
			.type = PERF_TYPE_HW_CACHE,
			.config = config,
			.unit = config >> 16 ? "misses" : "accesses",
			.description = "whatever the kernel maps that name to on this CPU",
			.traits = cache_event_traits(config),
		};
		return true;
	}
	return false;
}

static const char *without_alias(const char *name)
{
	for (const struct kernel_event *row = catalogue_kernel_events; row->name; row++)
		if (row->alias && spec_same_name(row->alias, name))
			return row->name;
	return name;
}

bool pmu_spells(const char *spec, const char *name)
{
	struct spec typed, known;
	struct error ignored;

	return !spec_parse(spec, &typed, &ignored) && !spec_parse(name, &known, &ignored) &&
	       spec_same_name(without_alias(typed.name), without_alias(known.name)) &&
	       g_str_equal(typed.modifiers, known.modifiers);
}

/* The kind of core (enum core_kind) that its `config` is a number of; 0 if that is not known. */
static uint32_t numbering_core(const struct event *event)
{
	struct cpu_model model;

	if (!cpu_identify(event->cpu, &model) || g_str_has_prefix(event->native, "ibs_"))
		return 0;
	/* A hybrid's two kinds of core give one number different meanings. */
	if (g_str_has_prefix(event->native, "cpu_atom/"))
		return model.small_kind;
	return !model.small_kind || g_str_has_prefix(event->native, "cpu_core/") ? model.kind : 0;
}

/* The row that a native name or a raw number stands for, or NULL. */
static const struct encoding *find_encoding(const struct event *event)
{
	uint32_t core = numbering_core(event);

	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (spec_same_name(row->native, event->native))
			return row;
	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (row->cores & core && !(row->flags & (ENCODING_IBS | ENCODING_GENERIC)) &&
		    row->config == event->config && row->config1 == event->config1)
			return row;
	return NULL;
}

static uint32_t find_traits(const struct event *event, const char *name)
{
	const struct meaning *meaning = names_find_meaning(name);
	const struct encoding *row;
	struct kernel_event numbered;

	if (g_str_equal(event->name, COUNTED_CYCLES))
		return EVENT_COUNTED_CYCLES;
	if (g_str_equal(event->name, COUNTED_INSTRUCTIONS))
		return EVENT_COUNTED_INSTRUCTIONS;
	if (meaning)
		return meaning->traits;
	if (names_find_kernel_event(name, &numbered) ||
	    names_find_kernel_event(event->native, &numbered))
		return numbered.traits;
	row = find_encoding(event);
	/* A literal spelling need not be the encoding that is known to fire on this CPU. */
	if (row && row->meaning)
		return names_find_meaning(row->meaning)->traits & ~EVENT_NEVER_ZERO;
	return row && row->flags & ENCODING_FRONTEND ? EVENT_ABOUT_CODE : EVENT_ABOUT_DATA;
}

/* A plain name comes just before its `:p`. One with any other modifier counts only a part. */
static uint8_t find_preference(const char *const *preferred, const char *name,
			       const char *modifiers)
{
	if (*modifiers && !g_str_equal(modifiers, ":p"))
		return 0;
	for (int i = 0; preferred[i]; i++)
		if (spec_same_name(preferred[i], name))
			return UINT8_MAX - 2 * i - !!*modifiers;
	return 0;
}

void pmu_classify(struct event *event)
{
	const char *modifiers = strchrnul(event->name, ':');
	g_autofree char *name = g_strndup(event->name, modifiers - event->name);

	event->traits = find_traits(event, name);
	event->preference = find_preference(catalogue_preferred, name, modifiers);
	event->code_preference = find_preference(catalogue_preferred_for_code, name, modifiers);
}

bool names_is_native(const char *name)
{
	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (!(row->flags & ENCODING_GENERIC) && spec_same_name(row->native, name))
			return true;
	return false;
}

GStrv pmu_list_names(const struct pmu_host *host)
{
	g_autoptr(GStrvBuilder) names = g_strv_builder_new();

	for (const struct meaning *meaning = catalogue_meanings; meaning->name; meaning++)
		g_strv_builder_add(names, meaning->name);
	for (const struct meaning *meaning = catalogue_meanings; meaning->name; meaning++) {
		g_autofree char *exact = pmu_name_with_ibs(host, meaning->name);

		if (exact)
			g_strv_builder_add(names, exact);
	}
	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (row->flags & ENCODING_LISTED && row->cores & host->model.kind)
			g_strv_builder_add(names, row->native);
	for (const struct kernel_event *row = catalogue_kernel_events; row->name; row++)
		if (row->type == PERF_TYPE_SOFTWARE)
			g_strv_builder_add(names, row->name);
	return g_strv_builder_end(names);
}

int names_unknown(const struct pmu_host *host, const char *name, struct error *error)
{
	g_autoptr(GPtrArray) cache_names = g_ptr_array_new_with_free_func(g_free);
	struct spelling guess = { .typed = name };
	uint64_t config;

	for (const struct meaning *meaning = catalogue_meanings; meaning->name; meaning++)
		spelling_consider(&guess, meaning->name);
	for (const struct kernel_event *row = catalogue_kernel_events; row->name; row++)
		spelling_consider(&guess, row->name);
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
		g_ptr_array_add(cache_names, cache_event(i, &config));
		spelling_consider(&guess, cache_names->pdata[i]);
	}
	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (row->cores & host->model.kind)
			spelling_consider(&guess, row->native);
	return error_set(error, EINVAL, "unknown event '%s'; %s", name,
			 spelling_advice(&guess, "", "'cachectl events' lists them"));
}
