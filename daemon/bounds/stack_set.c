#include "bounds/stack_set.h"

#include <math.h>
#include <string.h>

#include "common/containers.h"

/* The allocator's header, and places in the table and the arrays. */
#define OVERHEAD_BYTES 56
#define SEARCH_STEPS 20

/* Each stack follows one of these in memory. */
struct header {
	uint32_t hash;
	uint32_t number; /* its place in `all` */
};

struct stack_set {
	bool with_offsets;
	GHashTable *known;
	GPtrArray *all;
	GByteArray *scratch;
	size_t frames;
	size_t outer_frames;
};

static struct header *header_of(const struct stack *stack)
{
	return (struct header *)stack - 1;
}

static size_t size_for(uint32_t depth)
{
	return sizeof(struct header) + sizeof(struct stack) + depth * sizeof(struct frame);
}

static uint32_t outer_frames(uint32_t depth)
{
	return depth - MIN(depth, NEAREST_CALLERS);
}

static guint hash_stack(const void *stack)
{
	return header_of(stack)->hash;
}

static gboolean is_same_stack(const void *left, const void *right)
{
	const struct stack *a = left, *b = right;

	return a->depth == b->depth && a->truncated == b->truncated &&
	       memcmp(a->callers, b->callers, a->depth * sizeof(*a->callers)) == 0;
}

struct stack_set *stack_set_create(bool with_offsets)
{
	struct stack_set set = { .with_offsets = with_offsets,
				 .known = g_hash_table_new(hash_stack, is_same_stack),
				 .all = g_ptr_array_new(),
				 .scratch = g_byte_array_new() };

	return g_memdup2(&set, sizeof(set));
}

void stack_set_destroy(struct stack_set *set)
{
	ARRAY_FOR_EACH(struct stack, stack, i, set->all)
		g_free(header_of(stack));
	g_ptr_array_unref(set->all);
	g_hash_table_unref(set->known);
	g_byte_array_unref(set->scratch);
	g_free(set);
}

static struct stack *add_callers(struct stack_set *set, const struct stack *whole, uint32_t depth)
{
	struct header *header = (void *)g_byte_array_set_size(set->scratch, size_for(depth))->data;
	struct stack *wanted = (struct stack *)(header + 1), *known;
	uint64_t hash = depth;

	*wanted = (struct stack){ .truncated = whole->truncated || depth < whole->depth,
				  .depth = depth };
	for (uint32_t i = 0; i < depth; i++) {
		struct frame frame = { whole->callers[i].symbol,
				       set->with_offsets ? whole->callers[i].offset : NO_OFFSET };

		wanted->callers[i] = frame;
		hash = hash_mix(hash, (uintptr_t)frame.symbol ^ frame.offset << 32);
	}
	*header = (struct header){ hash, set->all->len };
	known = g_hash_table_lookup(set->known, wanted);
	if (known)
		return known;
	known = (struct stack *)((struct header *)g_memdup2(header, size_for(depth)) + 1);
	g_hash_table_add(set->known, known);
	g_ptr_array_add(set->all, known);
	set->frames += depth;
	set->outer_frames += outer_frames(depth);
	return known;
}

struct stack *stack_set_add(struct stack_set *set, const struct stack *stack)
{
	return add_callers(set, stack, stack->depth);
}

size_t stack_set_bytes(const struct stack_set *set)
{
	return set->all->len * (size_for(0) + OVERHEAD_BYTES) + set->frames * sizeof(struct frame);
}

size_t stack_set_outer_bytes(const struct stack_set *set)
{
	return set->outer_frames * sizeof(struct frame);
}

struct plan {
	double weight; /* 0 if no entry has it */
	uint32_t depth;
	struct stack *successor;
};

/* A stack keeps outer frames in proportion to its weight, so the common ones stay whole. */
static uint32_t outer_frames_kept(const struct plan *plan, double frames_per_weight)
{
	return MIN(outer_frames(plan->depth), plan->weight * frames_per_weight);
}

static bool fits(const struct plan *plans, size_t count, double frames_per_weight, size_t room)
{
	size_t frames = 0;

	for (size_t i = 0; i < count; i++)
		frames += outer_frames_kept(&plans[i], frames_per_weight);
	return frames * sizeof(struct frame) <= room;
}

static double choose_frames_per_weight(const struct plan *plans, size_t count, size_t room)
{
	double low = -64, high = 32; /* powers of two */

	if (fits(plans, count, exp2(high), room))
		return exp2(high);
	for (int step = 0; step < SEARCH_STEPS; step++) {
		double middle = (low + high) / 2;

		if (fits(plans, count, exp2(middle), room))
			low = middle;
		else
			high = middle;
	}
	return exp2(low);
}

void stack_set_prune(struct stack_set *set, struct sample *entries, size_t count, size_t room,
		     uint32_t flag)
{
	g_autoptr(GPtrArray) old = set->all;
	g_autofree struct plan *plans = g_new0(struct plan, old->len + 1);
	g_autofree uint32_t *numbers = g_new0(uint32_t, count + 1);
	double frames_per_weight;

	for (size_t i = 0; i < count; i++) {
		if (!entries[i].stack)
			continue;
		numbers[i] = header_of(entries[i].stack)->number;
		plans[numbers[i]].depth = entries[i].stack->depth;
		plans[numbers[i]].weight += MAX(ABS(entries[i].value), 1);
	}
	frames_per_weight = choose_frames_per_weight(plans, old->len, room);
	g_hash_table_remove_all(set->known);
	set->all = g_ptr_array_new();
	set->frames = set->outer_frames = 0;
	/* Copied, since one shortened in place would leave a hole too small for the next like it.
	 */
	ARRAY_FOR_EACH(struct stack, stack, i, old) {
		uint32_t dropped = outer_frames(stack->depth) -
				   outer_frames_kept(&plans[i], frames_per_weight);

		if (plans[i].weight > 0)
			plans[i].successor = add_callers(set, stack, stack->depth - dropped);
		g_free(header_of(stack));
	}
	for (size_t i = 0; i < count; i++) {
		const struct plan *plan = &plans[numbers[i]];

		if (!entries[i].stack)
			continue;
		entries[i].stack = plan->successor;
		entries[i].folded |= plan->successor->depth < plan->depth ? flag : 0;
	}
}
