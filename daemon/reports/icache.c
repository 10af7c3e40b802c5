/* How much code a program's samples are spread over, beside how much the CPU can hold. */
#include "analysis/footprint.h"
#include "common/containers.h"
#include "common/units.h"
#include "model/cpu_cache.h"
#include "reports/code_profile.h"

/* A function is worth splitting only if this much of it is cold, and at least half. */
#define MIN_COLD_BYTES 256
#define MIN_SPLIT_SAMPLES 20
/* Past this chance that a new sample falls in a new line, "no samples" does not mean cold. */
#define MAX_UNSEEN 0.05

struct function {
	const struct symbol *symbol;
	GArray *spots;
	int64_t samples, value;
	uint64_t hot_bytes;
	bool worth_splitting;
};

struct layout {
	struct cpu_cache cache;
	const char *comm; /* the program; NULL for every sample */
	GHashTable *spaces; /* a number for each file, and for each process's JIT code */
	GHashTable *by_name;
	GPtrArray *functions;
	GArray *spots;
	int64_t samples, value, unplaced;
};

static void function_destroy(void *element)
{
	g_array_unref(((struct function *)element)->spots);
	g_free(element);
}

/* Different programs do not share a footprint, so without a filter the busiest is taken. */
static const char *choose_program(struct query *query, const struct profile *profile)
{
	const struct selection *selection = &profile->selection;
	g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
	const char *heaviest = NULL;
	int64_t most = -1;

	FOR_EACH_FILTER(filter, i, selection)
		if (filter->has_process || filter->has_symbol)
			return NULL;
	if (selection->pid || selection->process_id || selection->only_kernel)
		return NULL;
	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries) {
		const char *comm = entry->process ? entry->process->comm : "";
		int64_t value = (intptr_t)g_hash_table_lookup(values, comm) + entry->value;

		g_hash_table_insert(values, (void *)comm, ID_KEY(value));
		if (*comm && value > most) {
			most = value;
			heaviest = comm;
		}
	}
	if (heaviest && g_hash_table_size(values) > 1)
		query_note(query,
			   "This is the busiest program, %s, with %s of the samples; --comm, --pid "
			   "or --cgroup chooses another.",
			   heaviest, units_percent((double)most / MAX(profile->value, 1)).text);
	return heaviest;
}

static uint64_t space_of(struct layout *layout, const struct sample *entry)
{
	const struct object *object = entry->leaf.symbol->object;
	uint64_t process = object->kind == OBJECT_JIT && entry->process ? entry->process->id : 0;
	g_autofree char *name = g_strdup_printf("%" PRIx64 " %s", process,
						*object->digest ? object->digest : object->path);
	uint64_t space = (uintptr_t)g_hash_table_lookup(layout->spaces, name);

	if (!space) {
		space = g_hash_table_size(layout->spaces) + 1;
		g_hash_table_insert(layout->spaces, g_steal_pointer(&name), ID_KEY(space));
	}
	return space;
}

static struct function *function_of(struct layout *layout, const struct symbol *symbol,
				    uint64_t space)
{
	g_autofree char *name =
		g_strdup_printf("%" PRIx64 " %" PRIx64 " %s", space, symbol->offset, symbol->name);
	struct function *function = g_hash_table_lookup(layout->by_name, name);

	if (!function) {
		function = g_new0(struct function, 1);
		function->symbol = symbol;
		function->spots = g_array_new(FALSE, FALSE, sizeof(struct code_spot));
		g_ptr_array_add(layout->functions, function);
		g_hash_table_insert(layout->by_name, g_steal_pointer(&name), function);
	}
	return function;
}

static void add_entry(struct layout *layout, const struct sample *entry)
{
	const struct symbol *symbol = entry->leaf.symbol;
	struct code_spot spot = { space_of(layout, entry), entry->leaf.offset, entry->samples,
				  entry->value };
	struct function *function = symbol->name ? function_of(layout, symbol, spot.space) : NULL;

	layout->samples += entry->samples;
	layout->value += entry->value;
	if (function) {
		function->samples += entry->samples;
		function->value += entry->value;
	}
	if (spot.offset == NO_OFFSET) {
		layout->unplaced += entry->value;
		return;
	}
	g_array_append_val(layout->spots, spot);
	if (function)
		g_array_append_val(function->spots, spot);
}

static void judge_function(struct function *function, uint64_t line_size)
{
	g_autoptr(GArray) lines = footprint_blocks(function->spots, line_size);
	uint64_t size = function->symbol->size, placed = 0;

	for (guint i = 0; i < lines->len; i++)
		placed += g_array_index(lines, struct code_spot, i).samples;
	function->hot_bytes = MIN(footprint_covering(lines, 99) * line_size, size);
	function->worth_splitting = placed >= MIN_SPLIT_SAMPLES &&
				    placed >= (1 - MAX_UNSEEN) * function->samples &&
				    footprint_unseen(lines) <= MAX_UNSEEN &&
				    size - function->hot_bytes >= MAX(MIN_COLD_BYTES, size / 2);
}

static void describe_footprint(struct query *query, const struct layout *layout, json_object *out)
{
	static const unsigned int percents[] = { 90, 99 };
	const struct cpu_cache *cache = &layout->cache;
	uint64_t page_size = getpagesize();
	g_autoptr(GArray) lines = footprint_blocks(layout->spots, cache->line_size);
	g_autoptr(GArray) pages = footprint_blocks(layout->spots, page_size);
	json_object *levels = json_add_array(out, "footprint");
	/* An offset tells its set only if the sets are chosen by address bits within a page. */
	bool sets_are_known =
		cache->sets && cache->ways && cache->sets * cache->line_size <= page_size;

	json_set_int(out, "page_size", page_size);
	for (size_t i = 0; i < G_N_ELEMENTS(percents) && lines->len; i++) {
		size_t count = footprint_covering(lines, percents[i]);
		json_object *level = json_append_object(levels);

		json_set_double(level, "share", percents[i] / 100.0);
		json_set_int(level, "lines", count);
		json_set_int(level, "bytes", count * cache->line_size);
		json_set_int(level, "pages", footprint_covering(pages, percents[i]));
		json_set_null(level, "crowded_lines");
		if (sets_are_known)
			json_set_int(level, "crowded_lines",
				     footprint_crowded(lines, count, cache->line_size, cache->sets,
						       cache->ways));
	}
	if (lines->len && footprint_unseen(lines) > 0.01)
		query_note(query,
			   "The real footprint is larger: about %s of further samples would fall "
			   "in lines that have none yet. A longer range helps.",
			   units_percent(footprint_unseen(lines)).text);
	if (layout->unplaced > 0)
		query_note(query,
			   "The footprint leaves out %s of the samples, whose offsets the history "
			   "does not have.",
			   units_percent((double)layout->unplaced / MAX(layout->value, 1)).text);
}

static void describe_cache(const struct cpu_cache *cache, json_object *out)
{
	json_object *described = json_add_object(out, "l1i");

	json_set_int(described, "line_size", cache->line_size);
	json_set_int_if(cache->size, described, "size", cache->size);
	json_set_int_if(cache->ways, described, "ways", cache->ways);
}

static int heaviest_first(const void *a, const void *b)
{
	const struct function *left = *(struct function *const *)a,
			      *right = *(struct function *const *)b;

	return COMPARE(right->value, left->value)
		       ?: strcmp(left->symbol->name, right->symbol->name);
}

static void describe_function(const struct function *function, int64_t total, json_object *row)
{
	json_set_text(row, "object", function->symbol->object->path);
	json_set_text(row, "symbol", function->symbol->name);
	json_set_int(row, "samples", function->samples);
	json_set_int(row, "value", function->value);
	json_set_double(row, "share", (double)function->value / MAX(total, 1));
	json_set_int(row, "size", function->symbol->size);
	json_set_int_if(function->spots->len, row, "hot_bytes", function->hot_bytes);
}

static void describe_functions(const struct layout *layout, size_t limit, json_object *out)
{
	json_object *rows = json_add_array(out, "rows"),
		    *splits = json_add_array(out, "split_candidates");

	g_ptr_array_sort(layout->functions, heaviest_first);
	ARRAY_FOR_EACH(struct function, function, i, layout->functions) {
		judge_function(function, layout->cache.line_size);
		if (json_length(rows) < limit)
			describe_function(function, layout->value, json_append_object(rows));
		if (function->worth_splitting && json_length(splits) < limit)
			describe_function(function, layout->value, json_append_object(splits));
	}
	json_set_int(out, "more_rows", layout->functions->len - json_length(rows));
}

int icache_report(struct query *query)
{
	g_autoptr(GHashTable) spaces = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GPtrArray) functions = g_ptr_array_new_with_free_func(function_destroy);
	g_autoptr(GArray) spots = g_array_new(FALSE, FALSE, sizeof(struct code_spot));
	struct layout layout = { .cache = cpu_cache_read(FIRST_CPU_CACHES, CACHE_L1_CODE),
				 .spaces = spaces,
				 .by_name = by_name,
				 .functions = functions,
				 .spots = spots };
	json_object *out = query->result;
	AUTO(profile) *profile = NULL;
	int result =
		code_profile_load(query, DETAIL_PROCESS | DETAIL_SYMBOL | DETAIL_OFFSET, &profile);

	if (result < 0)
		return result;
	layout.comm = choose_program(query, profile);
	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries)
		if (!layout.comm ||
		    (entry->process && g_str_equal(entry->process->comm, layout.comm)))
			add_entry(&layout, entry);
	json_set_text(out, "comm", layout.comm);
	json_set_int(json_get(out, "total"), "samples", layout.samples);
	json_set_int(json_get(out, "total"), "value", layout.value);
	describe_cache(&layout.cache, out);
	describe_footprint(query, &layout, out);
	describe_functions(&layout, profile->selection.limit, out);
	return 0;
}
