#include "tables/jit_table.h"

#include <string.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/wire.h"

#define END_OF_REPLY 0x7f
/* A tree's node, and what malloc keeps for it and for the function. */
#define OVERHEAD_BYTES 72
/* How many replaced functions one look-up may examine. */
#define MAX_STEPS 1024
/* How long code may have run before the time that its record gives. */
#define RECORD_DELAY (250 * NS_PER_MS)

struct code {
	uint64_t address;
	uint64_t size;
	uint64_t serial;
	int64_t earliest; /* the bounds on when it was loaded */
	int64_t latest;
	int64_t gone; /* by when it had been replaced; INT64_MAX while it is live */
	GList link; /* in its set's `queue` */
	char name[];
};

struct code_set {
	GTree *tree; /* by address, then serial */
	GQueue queue; /* in the order added */
};

struct jit_table {
	struct code_set live; /* never overlapping */
	struct code_set replaced;
	uint64_t widest_replaced;
	uint64_t serial;
	int64_t forgotten_until; /* some function that ran before this is no longer known */
	size_t bytes;
	bool caught_up;
};

void jit_reply_add(GByteArray *reply, const struct jit_change *change)
{
	wire_put_varint(reply, change->kind);
	wire_put_signed(reply, change->earliest);
	wire_put_signed(reply, change->latest);
	wire_put_varint(reply, change->address);
	wire_put_varint(reply, change->size);
	wire_put_varint(reply, change->old_address);
	if (change->name)
		wire_put_bytes(reply, change->name, strnlen(change->name, JIT_MAX_NAME - 1));
	wire_put_string(reply, "");
}

void jit_reply_end(GByteArray *reply, const struct jit_job *reached, bool caught_up)
{
	wire_put_varint(reply, END_OF_REPLY);
	wire_put_varint(reply, reached->position);
	wire_put_signed(reply, reached->read_until);
	wire_put_varint(reply, reached->unlinked);
	wire_put_varint(reply, caught_up);
}

static int compare_code(const void *left, const void *right)
{
	const struct code *a = left, *b = right;

	return COMPARE(a->address, b->address) ?: COMPARE(a->serial, b->serial);
}

static void set_add(struct code_set *set, struct code *code)
{
	code->link = (GList){ .data = code };
	g_tree_insert(set->tree, code, code);
	g_queue_push_tail_link(&set->queue, &code->link);
}

static void set_remove(struct code_set *set, struct code *code)
{
	g_tree_remove(set->tree, code);
	g_queue_unlink(&set->queue, &code->link);
}

/* The last function that starts at or below `address`. */
static GTreeNode *set_floor(const struct code_set *set, uint64_t address)
{
	GTreeNode *above = g_tree_upper_bound(
		set->tree, &(struct code){ .address = address, .serial = UINT64_MAX });

	return above ? g_tree_node_previous(above) : g_tree_node_last(set->tree);
}

/* The last live function that has any of the `size` bytes at `address`. */
static struct code *find_live(const struct jit_table *table, uint64_t address, uint64_t size)
{
	GTreeNode *node = set_floor(&table->live, address + size - 1);
	struct code *code = node ? g_tree_node_value(node) : NULL;

	return code && code->address + code->size > address ? code : NULL;
}

static size_t code_bytes(const struct code *code)
{
	return sizeof(*code) + strlen(code->name) + OVERHEAD_BYTES;
}

static void drop_oldest(struct jit_table *table, struct code_set *set)
{
	struct code *code = g_queue_peek_head(&set->queue);

	table->forgotten_until = MAX(table->forgotten_until, code->gone);
	table->bytes -= code_bytes(code);
	set_remove(set, code);
	g_free(code);
	if (!table->replaced.queue.length)
		table->widest_replaced = 0;
}

static void retire(struct jit_table *table, struct code *code, int64_t time)
{
	set_remove(&table->live, code);
	code->gone = time;
	set_add(&table->replaced, code);
	table->widest_replaced = MAX(table->widest_replaced, code->size);
}

/* A function that new code overlaps at all must have been freed, so all of it is retired. */
static void load(struct jit_table *table, const struct jit_change *change, const char *name)
{
	struct code *code;

	while ((code = find_live(table, change->address, change->size))) {
		if (code->address == change->address && code->size == change->size &&
		    !strcmp(code->name, name))
			return;
		retire(table, code, change->latest);
	}
	if (!*name)
		return;
	code = g_malloc(sizeof(*code) + strlen(name) + 1);
	*code = (struct code){ .address = change->address,
			       .size = change->size,
			       .serial = table->serial++,
			       .earliest = change->earliest,
			       .latest = change->latest,
			       .gone = INT64_MAX };
	memcpy(code->name, name, strlen(name) + 1);
	set_add(&table->live, code);
	table->bytes += code_bytes(code);
}

static void apply(struct jit_table *table, const struct jit_change *change)
{
	if (change->kind == JIT_RESET) {
		while (table->live.queue.length)
			retire(table, g_queue_peek_head(&table->live.queue), change->latest);
	} else if (change->kind == JIT_MOVE) {
		struct code *old = find_live(table, change->old_address, 1);
		bool known = old && old->address == change->old_address;

		if (known)
			retire(table, old, change->latest);
		load(table, change, known ? old->name : "");
	} else {
		load(table, change, change->name);
	}
	while (table->bytes > JIT_TABLE_MAX_BYTES)
		drop_oldest(table, table->replaced.queue.length ? &table->replaced : &table->live);
}

static bool read_change(struct wire *wire, uint64_t kind, struct jit_change *change)
{
	change->kind = kind;
	change->earliest = wire_signed(wire);
	change->latest = wire_signed(wire);
	change->address = wire_varint(wire);
	change->size = wire_varint(wire);
	change->old_address = wire_varint(wire);
	change->name = wire_string(wire);
	return !wire->failed && kind <= JIT_RESET && change->earliest >= 0 &&
	       change->earliest <= change->latest && strlen(change->name) < JIT_MAX_NAME &&
	       (kind == JIT_RESET || change->address + change->size > change->address);
}

bool jit_table_add(struct jit_table *table, const void *reply, size_t size, struct jit_job *job)
{
	struct wire wire = wire_over(reply, size);
	struct jit_change change;
	uint64_t kind;

	table->caught_up = false;
	while ((kind = wire_varint(&wire)) != END_OF_REPLY) {
		if (!read_change(&wire, kind, &change))
			return false;
		apply(table, &change);
	}
	job->position = wire_varint(&wire);
	job->read_until = wire_signed(&wire);
	job->unlinked = wire_varint(&wire);
	table->caught_up = wire_varint(&wire);
	return !wire.failed && !wire.left;
}

/* The functions that have occupied one address, compared with the times `first` to `last`. */
struct candidates {
	int64_t first;
	int64_t last;
	const struct code *owner; /* of those that may have been there then, the last to go */
	const struct code *next; /* the first to be announced after it */
	bool ambiguous;
};

static void consider(struct candidates *candidates, const struct code *code)
{
	if (code->gone <= candidates->first)
		return;
	if (code->earliest > candidates->last) {
		if (!candidates->next || code->serial < candidates->next->serial)
			candidates->next = code;
		return;
	}
	if (candidates->owner && strcmp(candidates->owner->name, code->name) != 0)
		candidates->ambiguous = true;
	if (!candidates->owner || code->gone > candidates->owner->gone)
		candidates->owner = code;
}

static void consider_replaced(const struct jit_table *table, uint64_t address,
			      struct candidates *candidates)
{
	GTreeNode *node = set_floor(&table->replaced, address);

	candidates->ambiguous = candidates->first < table->forgotten_until;
	for (int steps = 0; node && !candidates->ambiguous; node = g_tree_node_previous(node)) {
		const struct code *code = g_tree_node_value(node);

		if (address - code->address >= table->widest_replaced)
			break;
		if (address - code->address < code->size)
			consider(candidates, code);
		candidates->ambiguous |= ++steps == MAX_STEPS;
	}
}

/* A perf map's line may be written long after its code first ran; a timed record may not. */
static bool may_predate(const struct code *code, int64_t time)
{
	return code->earliest != code->latest || code->earliest - RECORD_DELAY <= time;
}

enum jit_answer jit_table_find(const struct jit_table *table, uint64_t address, int64_t first,
			       int64_t last, struct jit_function *function)
{
	const struct code *code = find_live(table, address, 1);
	struct candidates candidates = { .first = first, .last = last };

	if (!table->caught_up)
		return JIT_NOT_YET;
	if (!code || code->latest > first) {
		consider_replaced(table, address, &candidates);
		if (code)
			consider(&candidates, code);
		code = candidates.owner ? candidates.owner : candidates.next;
		if (!code)
			return JIT_NOT_YET;
		if (candidates.ambiguous || code->gone < last || !may_predate(code, last))
			return JIT_AMBIGUOUS;
	}
	*function = (struct jit_function){ code->address, code->size, code->name };
	return JIT_NAMED;
}

void jit_table_forget(struct jit_table *table, int64_t time)
{
	const struct code *code;

	while ((code = g_queue_peek_head(&table->replaced.queue)) && code->gone < time)
		drop_oldest(table, &table->replaced);
}

size_t jit_table_bytes(const struct jit_table *table)
{
	return sizeof(*table) + table->bytes;
}

struct jit_table *jit_table_create(void)
{
	struct jit_table *table = g_new0(struct jit_table, 1);

	table->live.tree = g_tree_new(compare_code);
	table->replaced.tree = g_tree_new(compare_code);
	return table;
}

static void set_clear(struct code_set *set)
{
	GList *link;

	g_tree_destroy(set->tree);
	while ((link = g_queue_pop_head_link(&set->queue)))
		g_free(link->data);
}

void jit_table_destroy(struct jit_table *table)
{
	if (!table)
		return;
	set_clear(&table->live);
	set_clear(&table->replaced);
	g_free(table);
}
