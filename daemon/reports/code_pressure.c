#include "reports/code_pressure.h"

#include "common/containers.h"
#include "reports/code_footprint.h"
#include "reports/code_profile.h"

#define MAX_PROGRAMS 5
#define MIN_PROGRAM_SHARE 0.01
/* At 99%, nearly every real program would be named. */
#define HOT_SHARE 0.9

/* The entries that have something in common. */
struct part {
	const char *name;
	GPtrArray *entries;
	int64_t value;
};

DEFINE_POINTER_ORDER(heaviest_first, struct part, value, FALLING)

static void part_destroy(void *element)
{
	g_ptr_array_unref(((struct part *)element)->entries);
	g_free(element);
}

/* The heaviest part first. An entry whose name is empty is in none. */
static GPtrArray *divide(const GPtrArray *entries, const char *(*name_of)(const struct sample *))
{
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	GPtrArray *parts = g_ptr_array_new_with_free_func(part_destroy);

	ARRAY_FOR_EACH(struct sample, entry, i, entries) {
		const char *name = name_of(entry);
		struct part *part = g_hash_table_lookup(by_name, name);

		if (!*name)
			continue;
		if (!part) {
			part = g_new(struct part, 1);
			*part = (struct part){ name, g_ptr_array_new(), 0 };
			g_ptr_array_add(parts, part);
			g_hash_table_insert(by_name, (void *)name, part);
		}
		g_ptr_array_add(part->entries, entry);
		part->value += entry->value;
	}
	g_ptr_array_sort(parts, heaviest_first);
	return parts;
}

/* The advice is of no use for the kernel's code or a JIT's. */
static const char *program_of(const struct sample *entry)
{
	bool is_linked = entry->leaf.symbol->object->kind == OBJECT_FILE;

	return is_linked && entry->process ? entry->process->comm : "";
}

static const char *build_of(const struct sample *entry)
{
	return entry->leaf.symbol->object->digest;
}

/* Builds of one path do not run in one process, so only the heaviest counts. */
static void add_program(struct code_footprint *code, const struct part *program)
{
	g_autoptr(GPtrArray) builds = divide(program->entries, build_of);
	g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);

	ARRAY_FOR_EACH(const struct part, build, i, builds) {
		const struct sample *first = build->entries->pdata[0];

		if (!g_hash_table_add(paths, (void *)first->leaf.symbol->object->path))
			continue;
		ARRAY_FOR_EACH(const struct sample, entry, j, build->entries)
			code_footprint_add(code, entry);
	}
}

void code_pressure_of_profile(const struct profile *profile, struct cpu_cache cache,
			      json_object *programs)
{
	g_autoptr(GPtrArray) busiest = divide(profile->entries, program_of);

	ARRAY_FOR_EACH(const struct part, program, i, busiest) {
		AUTO(code_footprint) *code = NULL;
		struct hot_share hot;
		json_object *row;

		if (i == MAX_PROGRAMS || program->value < MIN_PROGRAM_SHARE * profile->value)
			break;
		code = code_footprint_create(cache, &profile->event);
		add_program(code, program);
		hot = code_footprint_measure(code, HOT_SHARE);
		if (hot.fit != FIT_SURELY_NOT)
			continue;
		row = json_append_object(programs);
		json_set_text(row, "comm", program->name);
		json_set_int(row, "bytes",
			     (hot.lines.estimate ?: hot.lines.at_least) * cache.line_size);
		json_set_bool(row, "lower_bound", !hot.lines.estimate);
		json_set_int(row, "l1i_size", cache.size);
		json_set_int(row, "pages", hot.pages.at_least);
		json_set_text(row, "advice",
			      "Pack the hot code closer: link with the list from `cachectl order`, "
			      "or give `cachectl export --format bolt` to llvm-bolt.");
	}
}

void code_pressure_describe(struct query *query, const struct selection *selection,
			    json_object *programs)
{
	struct cpu_cache cache = cpu_cache_read(FIRST_CPU_CACHES, CACHE_L1_CODE);
	json_object *notes = query->notes;
	struct error error = query->error;
	AUTO(profile) *profile = NULL;

	if (!cache.size)
		return;
	/* What loading has to say would be taken to be about the caller's own event. */
	query->notes = json_object_new_array();
	if (code_profile_load_execution(query, selection, CODE_FOOTPRINT_DETAILS, &profile) == 0)
		code_pressure_of_profile(profile, cache, programs);
	json_object_put(query->notes);
	query->notes = notes;
	query->error = error;
}
