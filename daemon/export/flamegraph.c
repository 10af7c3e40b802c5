/* One HTML file: flamegraph.html, with the tree of stacks as JSON where it says @DATA@. */
#include "base/clock.h"
#include "base/containers.h"
#include "export/export.h"
#include "export/frames.h"
#include "query/comparison.h"

#define PLACEHOLDER "@DATA@"

static const char page[] =
#include "flamegraph.inc"
	;

struct node {
	const char *label;
	const struct node *parent;
	guint number;
	bool in_kernel;
	struct row sums[SIDES];
};

struct tree {
	struct labels *labels;
	GPtrArray *nodes; /* a parent before its children */
	GHashTable *children;
};

static guint hash_node(const void *element)
{
	const struct node *node = element;

	return hash_mix((uintptr_t)node->parent, (uintptr_t)node->label);
}

static gboolean is_same_node(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	return a->parent == b->parent && a->label == b->label;
}

static struct node *add_to_child(struct tree *tree, struct node key, const struct sample *sample,
				 enum side side)
{
	struct node *node = g_hash_table_lookup(tree->children, &key);

	if (!node) {
		key.number = tree->nodes->len;
		node = g_memdup2(&key, sizeof(key));
		g_hash_table_add(tree->children, node);
		g_ptr_array_add(tree->nodes, node);
	}
	node->sums[side].samples += sample->samples;
	node->sums[side].value += sample->value;
	return node;
}

static void add_profile(struct tree *tree, const struct profile *profile, enum side side,
			bool by_process)
{
	g_autoptr(GPtrArray) path = g_ptr_array_new();

	ARRAY_FOR_EACH(const struct sample, sample, profile->entries) {
		const struct node *node =
			add_to_child(tree, (struct node){ .label = "all" }, sample, side);

		labels_path(tree->labels, sample, path);
		for (guint i = !by_process; i < path->len; i++) {
			guint frame = path->len - 1 - i;
			bool in_kernel = frame < frames_count(sample) &&
					 symbol_is_kernel(frames_at(sample, frame)->symbol);

			node = add_to_child(tree,
					    (struct node){ .label = path->pdata[i],
							   .parent = node,
							   .in_kernel = in_kernel },
					    sample, side);
		}
	}
}

/* Each node is [parent, name, kernel, samples, value], and in a comparison two rates and a verdict.
 */
static void describe_nodes(const struct tree *tree, const struct comparison *comparison,
			   json_object *data)
{
	g_autoptr(GHashTable) numbers = id_table_create(NULL);
	json_object *names = json_add_array(data, "names"), *nodes = json_add_array(data, "nodes");

	ARRAY_FOR_EACH(const struct node, node, tree->nodes) {
		int64_t members[] = { node->parent ? node->parent->number : 0, 0, node->in_kernel,
				      node->sums[BASE].samples + node->sums[TARGET].samples,
				      node->sums[TARGET].value };
		json_object *described = json_object_new_array();

		if (!g_hash_table_contains(numbers, node->label)) {
			g_hash_table_insert(numbers, (void *)node->label,
					    ID_KEY(json_length(names)));
			json_object_array_add(names, json_text(node->label));
		}
		members[1] = (intptr_t)g_hash_table_lookup(numbers, node->label);
		for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
			json_object_array_add(described, json_object_new_int64(members[i]));
		if (comparison) {
			struct change change = comparison_measure(
				comparison, (const struct row *const[]){ &node->sums[BASE],
									 &node->sums[TARGET] });

			json_object_array_add(described,
					      json_object_new_double((float)change.base_rate));
			json_object_array_add(described,
					      json_object_new_double((float)change.target_rate));
			json_object_array_add(described,
					      json_object_new_boolean(change.significant));
		}
		json_object_array_add(nodes, described);
	}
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

/* Two builds often run under two names, and would then have no stack in common. */
static bool shares_a_name(const struct comparison *comparison)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	ARRAY_FOR_EACH(struct sample, sample, comparison->profiles[BASE]->entries)
		g_hash_table_add(names, sample->process->comm);
	ARRAY_FOR_EACH(const struct sample, sample, comparison->profiles[TARGET]->entries)
		if (g_hash_table_contains(names, sample->process->comm))
			return true;
	return false;
}

static void draw(const struct profile *profile, const struct comparison *comparison, GString *out)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) children = g_hash_table_new(hash_node, is_same_node);
	g_autoptr(json_object) data = json_object_new_object();
	g_autofree char *description = export_describe_event(&profile->event);
	AUTO(labels) *labels = labels_create();
	struct tree tree = { labels, nodes, children };
	bool by_process = !comparison || shares_a_name(comparison);

	add_profile(&tree, profile, TARGET, by_process);
	if (comparison)
		add_profile(&tree, comparison->profiles[BASE], BASE, by_process);
	json_set_text(data, "title", description);
	json_set_text(data, "unit", profile->event.unit);
	json_set_int(data, "from", profile->from / NS_PER_S);
	json_set_int(data, "to", profile->to / NS_PER_S);
	json_set_bool(data, "compares", comparison);
	describe_nodes(&tree, comparison, data);
	put_page(out, data);
}

int export_flamegraph(struct query *query, const struct selection *selection, GString *out)
{
	const struct keys stacks = { .details = DETAIL_PROCESS | DETAIL_STACK };
	AUTO(comparison) *comparison = NULL;
	AUTO(profile) *profile = NULL;
	struct selection sides[SIDES];
	int result;

	if (!json_get(query->params, "base") && !json_get(query->params, "target")) {
		result = export_load(query, selection, stacks.details, &profile);
		if (result == 0)
			draw(profile, NULL, out);
		return result;
	}
	result = comparison_parse(query, sides)
			 ?: comparison_create(query, sides, &stacks, &comparison);
	if (result != 0)
		return result;
	profile_describe(query, comparison->profiles[TARGET], query->result);
	draw(comparison->profiles[TARGET], comparison, out);
	return 0;
}
