/* One HTML file: flamegraph.html, with the tree of stacks as JSON where it says @DATA@. */
#include "analysis/call_tree.h"
#include "common/clock.h"
#include "common/containers.h"
#include "export/export.h"
#include "export/frames.h"
#include "reports/comparison.h"

#define PLACEHOLDER "@DATA@"

static const char page[] =
#include "flamegraph.inc"
	;

/* A frame's `symbol` is the name to show, and only the kernel's have an `object`. */
static void add_profile(struct call_tree *tree, struct frame_names *names,
			const struct profile *profile, enum side side, bool by_process)
{
	g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct call_frame));
	g_autoptr(GPtrArray) path = g_ptr_array_new();

	ARRAY_FOR_EACH(const struct sample, sample, j, profile->entries) {
		frame_names_path(names, sample, path);
		g_array_set_size(frames, 0);
		for (guint i = !by_process; i < path->len; i++) {
			guint index = path->len - 1 - i;
			bool in_kernel = index < frames_count(sample) &&
					 symbol_is_kernel(frames_at(sample, index)->symbol);
			struct call_frame frame = { in_kernel ? "[kernel]" : NULL, path->pdata[i] };

			g_array_append_val(frames, frame);
		}
		call_tree_add(tree, &(struct call_stack){ .frames = (const void *)frames->data,
							  .depth = frames->len,
							  .samples = sample->samples,
							  .value = sample->value,
							  .is_base = side == BASE });
	}
}

/* The name's place in `names`, to which it is added if it is new. */
static int64_t number_name(GHashTable *numbers, json_object *names, const char *name)
{
	if (!g_hash_table_contains(numbers, name)) {
		g_hash_table_insert(numbers, (void *)name, ID_KEY(json_length(names)));
		json_object_array_add(names, json_text(name));
	}
	return (intptr_t)g_hash_table_lookup(numbers, name);
}

/* [parent, name, kernel, samples, value], and in a comparison two amounts and a verdict. */
static json_object *describe_node(const struct call_node *node, int64_t name,
				  const struct comparison *comparison)
{
	const int64_t samples[SIDES] = { node->base_samples, node->samples - node->base_samples };
	const int64_t values[SIDES] = { node->base_value, node->value - node->base_value };
	const int64_t members[] = { node->parent ? node->parent->number : 0, name,
				    node->frame.object != NULL, node->samples, values[TARGET] };
	json_object *described = json_object_new_array();
	struct change change;

	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		json_object_array_add(described, json_object_new_int64(members[i]));
	if (!comparison)
		return described;
	change = comparison_measure(comparison, samples, values);
	json_object_array_add(described, json_object_new_double((float)change.base_rate));
	json_object_array_add(described, json_object_new_double((float)change.target_rate));
	json_object_array_add(described, json_object_new_boolean(change.significant));
	return described;
}

static void describe_nodes(const struct call_tree *tree, const struct comparison *comparison,
			   json_object *data)
{
	g_autoptr(GHashTable) numbers = id_table_create(NULL);
	json_object *names = json_add_array(data, "names"), *nodes = json_add_array(data, "nodes");

	if (!tree->top.samples)
		return;
	json_object_array_add(
		nodes, describe_node(&tree->top, number_name(numbers, names, "all"), comparison));
	ARRAY_FOR_EACH(const struct call_node, node, i, tree->nodes)
		json_object_array_add(
			nodes, describe_node(node, number_name(numbers, names, node->frame.symbol),
					     comparison));
}

static void put_page(GString *out, json_object *data)
{
	const char *hole = strstr(page, PLACEHOLDER);

	g_string_append_len(out, page, hole - page);
	/* No name can then close the script element, or open a comment in it. */
	for (const char *at = json_line(data); *at; at++)
		g_string_append_len(out, *at == '<' ? "\\u003c" : at, *at == '<' ? 6 : 1);
	g_string_append(out, hole + strlen(PLACEHOLDER));
}

/* Two builds often have different process names, and would then have no stack in common. */
static bool shares_a_name(const struct comparison *comparison)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	ARRAY_FOR_EACH(struct sample, sample, i, comparison->profiles[BASE]->entries)
		g_hash_table_add(names, sample->process->comm);
	ARRAY_FOR_EACH(const struct sample, sample, i, comparison->profiles[TARGET]->entries)
		if (g_hash_table_contains(names, sample->process->comm))
			return true;
	return false;
}

static void draw(const struct profile *profile, const struct comparison *comparison, GString *out)
{
	g_autoptr(json_object) data = json_object_new_object();
	g_autofree char *description = export_describe_event(&profile->event);
	AUTO(frame_names) *names = frame_names_create();
	AUTO(call_tree) *tree = call_tree_create(CALL_TREE_FROM_OUTERMOST);
	bool by_process = !comparison || shares_a_name(comparison);

	add_profile(tree, names, profile, TARGET, by_process);
	if (comparison)
		add_profile(tree, names, comparison->profiles[BASE], BASE, by_process);
	json_set_text(data, "title", description);
	json_set_text(data, "unit", profile->event.unit);
	json_set_int(data, "from", profile->from / NS_PER_S);
	json_set_int(data, "to", profile->to / NS_PER_S);
	json_set_bool(data, "compares", comparison);
	json_set_bool(data, "per_run", comparison && comparison->per_run);
	describe_nodes(tree, comparison, data);
	put_page(out, data);
}

int export_flamegraph(struct query *query, const struct selection *selection, GString *out)
{
	const struct keys stacks = { .details = DETAIL_PROCESS | DETAIL_STACK };
	AUTO(comparison) *comparison = NULL;
	AUTO(profile) *profile = NULL;
	int result;

	if (!param_given(query->params, base) && !param_given(query->params, target)) {
		result = export_load(query, selection, stacks.details, &profile);
		if (result == 0)
			draw(profile, NULL, out);
		return result;
	}
	result = comparison_create(query, &stacks, &comparison);
	if (result != 0)
		return result;
	profile_describe(query, comparison->profiles[TARGET], query->result);
	draw(comparison->profiles[TARGET], comparison, out);
	return 0;
}
