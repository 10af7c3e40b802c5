#include "pmu/names.h"

#include "common/containers.h"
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

bool names_is_native(const char *name)
{
	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (!(row->flags & ENCODING_GENERIC) && spec_same_name(row->native, name))
			return true;
	return false;
}

GStrv pmu_list_names(const struct pmu_host *host)
{
	GPtrArray *names = g_ptr_array_new();

	for (const struct meaning *meaning = catalogue_meanings; meaning->name; meaning++)
		g_ptr_array_add(names, g_strdup(meaning->name));
	for (const struct meaning *meaning = catalogue_meanings; meaning->name; meaning++) {
		char *exact = pmu_name_with_ibs(host, meaning->name);

		if (exact)
			g_ptr_array_add(names, exact);
	}
	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (row->flags & ENCODING_LISTED && row->cores & host->model.kind)
			g_ptr_array_add(names, g_strdup(row->native));
	g_ptr_array_add(names, g_strdup(MEM_WAIT));
	for (const struct kernel_event *row = catalogue_kernel_events; row->name; row++)
		if (row->type == PERF_TYPE_SOFTWARE)
			g_ptr_array_add(names, g_strdup(row->name));
	g_ptr_array_add(names, NULL);
	return (GStrv)g_ptr_array_free(names, false);
}

static GPtrArray *all_names(const struct pmu_host *host)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	uint64_t config;

	for (const struct meaning *meaning = catalogue_meanings; meaning->name; meaning++)
		g_ptr_array_add(names, g_strdup(meaning->name));
	g_ptr_array_add(names, g_strdup(MEM_WAIT));
	for (const struct kernel_event *row = catalogue_kernel_events; row->name; row++)
		g_ptr_array_add(names, g_strdup(row->name));
	for (size_t i = 0; i < CACHE_EVENT_COUNT; i++)
		g_ptr_array_add(names, cache_event(i, &config));
	for (const struct encoding *row = catalogue_encodings; row->native; row++)
		if (row->cores & host->model.kind)
			g_ptr_array_add(names, g_strdup(row->native));
	return names;
}

int names_unknown(const struct pmu_host *host, const char *name, struct error *error)
{
	g_autoptr(GPtrArray) names = all_names(host);
	struct spelling guess = { .typed = name };

	ARRAY_FOR_EACH(const char, known, i, names)
		spelling_consider(&guess, known);
	return error_set(error, EINVAL, "unknown event '%s'; %s", name,
			 spelling_advice(&guess, "", "'cachectl events' lists them"));
}
