#include "objects/hot_functions.h"

#include "common/clock.h"
#include "common/containers.h"
#include "tables/excerpt.h"

#define MAX_LACKING 16384
/* Past this they are forgotten, and the next pass finds that it has most of them already. */
#define MAX_KNOWN 65536

/* Passes for functions with a sample or two are this many times their own cost apart. */
#define ROUTINE_COST_FACTOR 10000
#define LONGEST_ROUTINE_WAIT (3600 * NS_PER_S)
#define LONGEST_WAIT_BY_AGE (600 * NS_PER_S)
/* A hot function waits for this many times the cost of all the passes so far. */
#define HOT_COST_FACTOR 30

struct function {
	struct extent extent;
	int64_t samples;
};

struct hot_functions {
	GHashTable *known; /* by offset: a `struct function` of `lacking`, or else NULL */
	GPtrArray *lacking;
	bool lacks_a_hot_one;

	struct excerpt_pass *pass; /* under way */
	bool last_failed;
	int64_t first_seen;
	int64_t last_pass, last_parting; /* 0 if there has been none */
	int64_t last_cost, total_cost;
};

struct hot_functions *hot_functions_create(int64_t now)
{
	struct hot_functions *functions = g_new0(struct hot_functions, 1);

	functions->known = id_table_create(g_free);
	functions->lacking = g_ptr_array_new();
	functions->first_seen = now;
	return functions;
}

void hot_functions_destroy(struct hot_functions *functions)
{
	g_clear_pointer(&functions->pass, excerpt_pass_unref);
	g_ptr_array_unref(functions->lacking);
	g_hash_table_unref(functions->known);
	g_free(functions);
}

static struct function *add_lacking(struct hot_functions *functions, struct extent extent)
{
	struct function *function;

	if (functions->lacking->len >= MAX_LACKING)
		return NULL;
	function = g_memdup2(&(struct function){ extent, 0 }, sizeof(*function));
	g_hash_table_insert(functions->known, ID_KEY(extent.offset), function);
	g_ptr_array_add(functions->lacking, function);
	return function;
}

void hot_functions_count(struct hot_functions *functions, const struct symbol *symbol,
			 int64_t samples)
{
	struct function *function;

	if (!symbol->size || samples <= 0)
		return;
	if (!g_hash_table_lookup_extended(functions->known, ID_KEY(symbol->offset), NULL,
					  (void **)&function))
		function = add_lacking(functions, (struct extent){ symbol->offset, symbol->size });
	if (!function)
		return;
	function->samples += samples;
	functions->lacks_a_hot_one |= function->samples >= HOT_SAMPLES;
}

bool hot_functions_are_being_added(struct hot_functions *functions)
{
	struct excerpt_pass *pass = functions->pass;

	if (!pass || !pass->done)
		return pass;
	functions->last_cost = pass->cost;
	functions->total_cost += pass->cost;
	functions->last_failed = pass->failed;
	/* If it failed, its functions are asked for again at their next samples. */
	if (pass->failed)
		STRUCTS_FOR_EACH(const struct extent, extent, i, pass->functions)
			g_hash_table_remove(functions->known, ID_KEY(extent->offset));
	g_clear_pointer(&functions->pass, excerpt_pass_unref);
	return false;
}

bool hot_functions_lack_a_hot_one(const struct hot_functions *functions)
{
	return functions->lacks_a_hot_one && !functions->last_failed;
}

bool hot_functions_are_due(const struct hot_functions *functions, bool last_chance, int64_t now)
{
	int64_t wait = MIN(functions->last_cost * ROUTINE_COST_FACTOR, LONGEST_ROUTINE_WAIT);

	/* The first pass keeps the headers, even if no function has a name. */
	if (!functions->last_pass || !functions->lacking->len)
		return !functions->last_pass;
	if (last_chance)
		return functions->lacks_a_hot_one || !functions->last_parting ||
		       now - functions->last_parting >= wait;
	wait = MAX(wait, MIN((now - functions->first_seen) / 4, LONGEST_WAIT_BY_AGE));
	if (functions->lacks_a_hot_one)
		wait = MIN(wait, functions->total_cost * HOT_COST_FACTOR);
	return now - functions->last_pass >= wait;
}

DEFINE_POINTER_ORDER(hottest_first, struct function, samples, FALLING)

static void forget_kept(struct hot_functions *functions)
{
	HASH_FOR_EACH(const struct function, function, iter, functions->known)
		if (!function)
			g_hash_table_iter_remove(&iter);
}

struct excerpt_pass *hot_functions_start_pass(struct hot_functions *functions, bool last_chance,
					      int64_t now)
{
	guint count = MIN(functions->lacking->len, EXCERPT_MAX_FUNCTIONS);
	struct excerpt_pass *pass = excerpt_pass_create();

	if (g_hash_table_size(functions->known) > MAX_KNOWN)
		forget_kept(functions);
	g_ptr_array_sort(functions->lacking, hottest_first);
	for (guint i = 0; i < count; i++) {
		struct extent extent = ((struct function *)functions->lacking->pdata[i])->extent;

		g_array_append_val(pass->functions, extent);
		g_hash_table_insert(functions->known, ID_KEY(extent.offset), NULL);
	}
	g_ptr_array_remove_range(functions->lacking, 0, count);
	functions->lacks_a_hot_one =
		functions->lacking->len &&
		((struct function *)functions->lacking->pdata[0])->samples >= HOT_SAMPLES;
	functions->last_pass = now;
	if (last_chance)
		functions->last_parting = now;
	return functions->pass = pass;
}
