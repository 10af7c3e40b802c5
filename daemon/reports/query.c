/* The `query` method: rows over a range of time, or with `callers` or `calltree` one tree. */

#include "analysis/call_tree.h"
#include "common/containers.h"
#include "query/profile.h"
#include "query/typed_profile.h"
#include "reports/cpu_time.h"
#include "reports/ratios.h"

/* Whether the keys are time, and at most those that have only a few values. */
static bool is_timeline(const struct keys *keys)
{
	return keys_have(keys, KEY_time) &&
	       keys->count == 1U + keys_have(keys, KEY_cause) + keys_have(keys, KEY_level);
}

static int rows_report(struct query *query)
{
	AUTO(profile) *profile = NULL;
	AUTO(grouping) *grouping = NULL;
	struct selection selection;
	json_object *rows;
	struct keys keys;
	int result = filters_parse(query, &selection);

	result = result
			 ?: keys_parse(param_get(query->params, by) ?: "process,symbol", &keys,
				       &query->error);
	if (result == 0)
		keys_prefer_event(query, &keys, &selection);
	if (result == 0 && (keys_have(&keys, KEY_type) || keys_have(&keys, KEY_field)))
		typed_selection_default(query, &selection);
	result = result ?: profile_load(query, &selection, keys.details, &profile);
	result = result ?: grouping_create(query, profile, &keys, &grouping);
	if (result != 0)
		return result;
	if (is_timeline(&keys) && !param_given(query->params, limit))
		selection.limit = SIZE_MAX;
	profile_describe(query, profile, query->result);
	rows = grouping_describe(grouping, selection.limit, profile->value, query->result);
	ratios_add(query, profile, grouping, rows);
	cpu_time_add(query, profile, grouping, rows);
	return 0;
}

/* With no limit given, a tree is pruned by size, since its trunk alone may be dozens of rows. */
#define DEFAULT_LEAST_SHARE 0.01
#define DEFAULT_MOST_ROWS 1000
#define ENTRIES_BETWEEN_CHECKS 1024

static void add_frame(GArray *frames, const struct symbol *symbol)
{
	struct call_frame frame = { symbol->object->path, symbol->name };

	g_array_append_val(frames, frame);
}

static void add_entry(struct call_tree *tree, const struct sample *entry, GArray *frames)
{
	struct call_stack stack = { .samples = entry->samples, .value = entry->value };
	bool folded = entry->folded & (DETAIL_SYMBOL | DETAIL_STACK);

	g_array_set_size(frames, 0);
	for (uint32_t i = entry->stack && !folded ? entry->stack->depth : 0; i--;)
		add_frame(frames, entry->stack->callers[i].symbol);
	if (!(entry->folded & DETAIL_SYMBOL))
		add_frame(frames, entry->leaf.symbol);
	if (folded)
		stack.beyond = CALL_BEYOND_OTHER;
	else if (!entry->stack || entry->stack->truncated)
		stack.beyond = CALL_BEYOND_TRUNCATED;
	stack.frames = (const struct call_frame *)frames->data;
	stack.depth = frames->len;
	call_tree_add(tree, &stack);
}

static int describe_tree(struct query *query, const struct profile *profile, bool callers)
{
	AUTO(call_tree) *tree =
		call_tree_create(callers ? CALL_TREE_FROM_SAMPLED : CALL_TREE_FROM_OUTERMOST);
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct call_frame));
	bool limited = param_given(query->params, limit);
	json_object *out = query->result;

	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries) {
		int result = i % ENTRIES_BETWEEN_CHECKS ? 0 : query_check(query);

		if (result < 0)
			return result;
		add_entry(tree, entry, frames);
	}
	json_set_text(out, "tree", callers ? "callers" : "calltree");
	json_object_array_add(json_add_array(out, "by"), json_text("symbol"));
	json_set_int(out, "more_rows",
		     call_tree_write(tree, limited ? profile->selection.limit : DEFAULT_MOST_ROWS,
				     limited ? 0 : DEFAULT_LEAST_SHARE,
				     json_add_array(out, "rows")));
	return 0;
}

static int tree_report(struct query *query)
{
	bool callers = param_get(query->params, callers);
	AUTO(profile) *profile = NULL;
	struct selection selection;
	int result;

	if (callers && param_get(query->params, calltree))
		return error_set(&query->error, EINVAL,
				 "--callers and --calltree are two views: choose one");
	if (param_given(query->params, by))
		return error_set(&query->error, EINVAL,
				 "a tree is always of functions: leave out --by, and narrow it "
				 "with filters such as --pid");
	result = filters_parse(query, &selection);
	result = result ?: profile_load(query, &selection, DETAIL_SYMBOL | DETAIL_STACK, &profile);
	if (result != 0)
		return result;
	profile_describe(query, profile, query->result);
	return describe_tree(query, profile, callers);
}

int query_report(struct query *query)
{
	if (param_get(query->params, callers) || param_get(query->params, calltree))
		return tree_report(query);
	return rows_report(query);
}
