#include "export/record_tree.h"

#include "bounds/stand_ins.h"
#include "common/containers.h"
#include "export/frames.h"

#define NODE_BYTES (sizeof(struct node) + 48)
/* About what pprof takes for each of these, besides its texts. */
#define RECORD_BYTES 36
#define FRAME_BYTES 2
#define FUNCTION_BYTES 34
#define OBJECT_BYTES 64

enum rank {
	RANK_LABELS,
	RANK_OBJECT,
	RANK_FUNCTION,
	RANK_STACK,
	RANKS,
};

/* The part of the room that may be in use once each rank has had its turn. */
static const double shares[RANKS] = {
	[RANK_OBJECT] = 0.2,
	[RANK_FUNCTION] = 0.75,
	[RANK_STACK] = 1,
};

struct node {
	struct node *parent;
	void *subject; /* its labels, object, symbol or stack; the last may be NULL */
	int64_t value;
	int64_t own; /* of that, what its record holds; 0 if it has none */
	enum rank rank;
	uint32_t lot; /* decides among equals, so that no program is favoured */
};

struct record_tree {
	GHashTable *nodes;
	GPtrArray *ranks[RANKS]; /* each the largest first */
	struct stand_ins *stand_ins;
};

/* The room that is in use. */
struct usage {
	struct record_room room;
	GHashTable *named; /* the symbols and objects whose texts are counted */
};

static guint hash_node(const void *element)
{
	const struct node *node = element;

	return hash_mix(hash_mix(0, (uintptr_t)node->parent), (uintptr_t)node->subject);
}

static gboolean is_same_node(const void *left, const void *right)
{
	const struct node *a = left, *b = right;

	return a->parent == b->parent && a->subject == b->subject;
}

static int largest_first(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

	return COMPARE(b->value, a->value) ?: COMPARE(a->lot, b->lot);
}

static struct node *add_below(struct record_tree *tree, struct node *parent, const void *subject,
			      int64_t value)
{
	struct node key = { .parent = parent,
			    .subject = (void *)subject,
			    .rank = parent ? parent->rank + 1 : RANK_LABELS };
	struct node *node = g_hash_table_lookup(tree->nodes, &key);

	if (!node) {
		key.lot = hash_mix(0, g_hash_table_size(tree->nodes));
		node = g_memdup2(&key, sizeof(key));
		g_hash_table_add(tree->nodes, node);
		g_ptr_array_add(tree->ranks[node->rank], node);
	}
	node->value += value;
	return node;
}

/* An entry that is folded already goes only as far down as it is known. */
static void add_entry(struct record_tree *tree, const struct sample *entry,
		      const struct label_set *labels)
{
	const struct symbol *symbol = entry->leaf.symbol;
	struct node *node = add_below(tree, NULL, labels, entry->value);

	node = add_below(tree, node, symbol->object, entry->value);
	if (symbol->folded)
		return;
	node = add_below(tree, node, symbol, entry->value);
	if (!(entry->folded & DETAIL_STACK))
		add_below(tree, node, entry->stack, entry->value);
}

struct record_tree *record_tree_create(struct query *query, const struct profile *profile,
				       const struct label_sets *sets)
{
	struct record_tree *tree = g_new(struct record_tree, 1);

	tree->nodes = g_hash_table_new_full(hash_node, is_same_node, g_free, NULL);
	tree->stand_ins = stand_ins_create();
	for (enum rank rank = 0; rank < RANKS; rank++)
		tree->ranks[rank] = g_ptr_array_new();
	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries) {
		size_t before = g_hash_table_size(tree->nodes);

		if (entry->value > 0)
			add_entry(tree, entry, label_sets_at(sets, i));
		if (!allowance_take(&query->allowance,
				    (g_hash_table_size(tree->nodes) - before) * NODE_BYTES,
				    (i + 1.0) / profile->entries->len))
			break;
	}
	for (enum rank rank = 0; rank < RANKS; rank++)
		g_ptr_array_sort(tree->ranks[rank], largest_first);
	return tree;
}

void record_tree_destroy(struct record_tree *tree)
{
	for (enum rank rank = 0; rank < RANKS; rank++)
		g_ptr_array_unref(tree->ranks[rank]);
	g_hash_table_unref(tree->nodes);
	stand_ins_destroy(tree->stand_ins);
	g_free(tree);
}

static struct sample sample_of(struct record_tree *tree, const struct node *node)
{
	struct sample sample = { .leaf.offset = NO_OFFSET,
				 .value = node->own,
				 .folded = node->rank == RANK_STACK ? 0 : DETAIL_STACK };

	if (node->rank == RANK_STACK) {
		sample.stack = node->subject;
		sample.leaf.symbol = node->parent->subject;
	} else if (node->rank == RANK_FUNCTION) {
		sample.leaf.symbol = node->subject;
	} else {
		sample.leaf.symbol = stand_in_for_functions(
			tree->stand_ins, node->rank == RANK_OBJECT ? node->subject : NULL);
	}
	return sample;
}

/* Adds what it newly names to `named`, and to `added` too. */
static size_t bytes_of(const struct sample *sample, GHashTable *named, GPtrArray *added)
{
	size_t bytes = RECORD_BYTES + (size_t)frames_count(sample) * FRAME_BYTES;

	for (uint32_t i = 0; i < frames_count(sample); i++) {
		struct symbol *symbol = frames_at(sample, i)->symbol;

		if (!g_hash_table_add(named, symbol))
			continue;
		g_ptr_array_add(added, symbol);
		bytes += FUNCTION_BYTES + strlen(symbol->name ?: "");
		if (!g_hash_table_add(named, symbol->object))
			continue;
		g_ptr_array_add(added, symbol->object);
		bytes += OBJECT_BYTES + strlen(symbol->object->path);
	}
	return bytes;
}

/* The one whose record holds its value now. */
static struct node *holder_of(const struct node *node)
{
	struct node *above = node->parent;

	while (!above->own)
		above = above->parent;
	return above;
}

/* Gives it a record, if that fits. */
static void offer_record(struct record_tree *tree, struct node *node, struct usage *used,
			 struct record_room room, GPtrArray *added)
{
	struct node *holder = holder_of(node);
	/* If it is the last that the holder has, it takes that record's place. */
	bool replaces = holder->own == node->value;
	struct sample sample;
	size_t bytes;

	if (!replaces && used->room.records >= room.records)
		return;
	sample = sample_of(tree, node);
	g_ptr_array_set_size(added, 0);
	bytes = bytes_of(&sample, used->named, added) - (replaces ? RECORD_BYTES + FRAME_BYTES : 0);
	if (used->room.bytes + bytes > room.bytes) {
		for (guint i = 0; i < added->len; i++)
			g_hash_table_remove(used->named, added->pdata[i]);
		return;
	}
	used->room.records += !replaces;
	used->room.bytes += bytes;
	holder->own -= node->value;
	node->own = node->value;
}

static void share_out(struct record_tree *tree, struct record_room room)
{
	g_autoptr(GHashTable) named = id_table_create(NULL);
	g_autoptr(GPtrArray) added = g_ptr_array_new();
	size_t sets = tree->ranks[RANK_LABELS]->len;
	struct usage used = { { sets, sets * RECORD_BYTES }, named };

	HASH_FOR_EACH(struct node, node, iter, tree->nodes)
		node->own = node->parent ? 0 : node->value;
	for (enum rank rank = RANK_OBJECT; rank < RANKS; rank++) {
		struct record_room part = { (size_t)((double)room.records * shares[rank]),
					    (size_t)((double)room.bytes * shares[rank]) };

		ARRAY_FOR_EACH(struct node, node, i, tree->ranks[rank])
			offer_record(tree, node, &used, part, added);
	}
}

static struct labelled_sample *record_create(struct record_tree *tree, const struct node *node)
{
	struct labelled_sample record = { .sample = sample_of(tree, node) };

	while (node->parent)
		node = node->parent;
	record.labels = node->subject;
	return g_memdup2(&record, sizeof(record));
}

GPtrArray *record_tree_fold(struct record_tree *tree, struct record_room room,
			    struct record_losses *losses)
{
	GPtrArray *records = g_ptr_array_new_with_free_func(g_free);

	share_out(tree, room);
	*losses = (struct record_losses){ 0 };
	for (enum rank rank = 0; rank < RANKS; rank++) {
		ARRAY_FOR_EACH(const struct node, node, i, tree->ranks[rank]) {
			if (node->own)
				g_ptr_array_add(records, record_create(tree, node));
			losses->callers += rank < RANK_STACK ? node->own : 0;
			losses->function += rank < RANK_FUNCTION ? node->own : 0;
		}
	}
	return records;
}
