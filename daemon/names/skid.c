#include "names/skid.h"

#include "bpf/shared/samples.h"

/* An interrupt lands within a few calls. Further out, the same function is another call of it. */
#define MAX_CALLS_SINCE 3

static bool in_one_function(const struct frame *a, const struct frame *b)
{
	const struct symbol *left = a->symbol, *right = b->symbol;

	return left->name && right->name && left->object == right->object &&
	       left->offset == right->offset && g_str_equal(left->name, right->name);
}

/* The index of the frame of the leaf's function, if it has not returned; else 0. */
static uint32_t find_leaf_function(const struct stack *walked)
{
	for (uint32_t i = SKID_LANDING; i < walked->depth && i <= SKID_LANDING + MAX_CALLS_SINCE;
	     i++)
		if (in_one_function(&walked->callers[i], &walked->callers[SKID_LEAF]))
			return i;
	return 0;
}

static bool has_returned_to_landing(const struct stack *walked)
{
	const struct frame *frames = walked->callers;

	return in_one_function(&frames[SKID_CALLEE], &frames[SKID_LEAF]) &&
	       in_one_function(&frames[SKID_CALL], &frames[SKID_LANDING]);
}

static struct stack *with_call_for_landing(const struct stack *walked)
{
	uint32_t depth = walked->depth - SKID_LANDING;
	g_autofree struct frame *callers =
		g_memdup2(&walked->callers[SKID_LANDING], depth * sizeof(*callers));

	callers[0] = walked->callers[SKID_CALL];
	return stack_create(callers, depth, walked->truncated);
}

struct stack *skid_join(const struct stack *walked)
{
	uint32_t own = find_leaf_function(walked);
	bool returned = walked->depth >= SKID_PLACES && has_returned_to_landing(walked);

	/* If both fit, the function is on the stack twice, and either could be the one. */
	if (own && (!returned || own == SKID_LANDING))
		return stack_create(&walked->callers[own + 1], walked->depth - own - 1,
				    walked->truncated);
	if (returned && !own)
		return with_call_for_landing(walked);
	return stack_create(NULL, 0, true);
}
