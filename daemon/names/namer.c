#include "names/namer.h"

#include <string.h>

#include "names/skid.h"

void namer_init(struct namer *namer, const struct resolver_context *shared)
{
	namer->files = files_create(shared);
	namer->jits = jits_create(shared);
	namer->kernel = kernel_names_create();
	namer->unknown = symbol_create_unnamed(
		&(struct object){ .kind = OBJECT_UNKNOWN,
				  .path = "[unknown]",
				  .advice = "no mapping was found for these addresses" });
}

void namer_clear(struct namer *namer)
{
	files_destroy(namer->files);
	jits_destroy(namer->jits);
	kernel_names_destroy(namer->kernel);
	symbol_unref(namer->unknown);
}

/* `known` is the last answer, if any: it stands where the source has since been let go. */
static struct frame name_place(struct namer *namer, struct place place, struct frame known,
			       const struct raw_sample *sample, unsigned int *doubts)
{
	struct symbol *symbol = NULL;

	if (place.file == PLACE_KERNEL)
		return known.symbol ? known : kernel_names_find(namer->kernel, place.offset);
	if (place.file == PLACE_ANONYMOUS) {
		/* Another process may have other code at this address, so it is never final. */
		*doubts |= DOUBT_JIT_NAMED;
		place = jits_original_place(namer->jits, sample->exec_id, place);
		known.symbol = NULL;
	}
	if (place.file == PLACE_ANONYMOUS)
		symbol = jits_name(namer->jits, sample->exec_id, place.offset, sample->time_slot,
				   doubts);
	else if (place.file != PLACE_UNKNOWN)
		symbol = files_name(namer->files, place, doubts);
	if (symbol)
		return (struct frame){ symbol, place.offset };
	return known.symbol ? known : (struct frame){ namer->unknown, NO_OFFSET };
}

static unsigned int name_callers(struct namer *namer, struct raw_stack *stack, uint32_t depth,
				 bool truncated, const struct raw_sample *sample)
{
	struct stack *known = stack->walked;
	struct frame callers[MAX_FRAMES];
	unsigned int doubts = 0;

	for (uint32_t i = 0; i < depth; i++)
		callers[i] = name_place(namer, stack->places[i],
					known ? known->callers[i] : (struct frame){ 0 }, sample,
					&doubts);
	if (!known || memcmp(callers, known->callers, depth * sizeof(*callers)) != 0) {
		stack->walked = stack_create(callers, depth, truncated);
		stack_unref(stack->named);
		stack->named = stack->skidded ? skid_join(stack->walked) : model_ref(stack->walked);
		stack_unref(known);
	}
	if (!doubts)
		g_clear_pointer(&stack->places, g_free);
	return doubts;
}

struct raw_stack *raw_stack_create(struct namer *namer, const struct stack_record *record)
{
	struct raw_stack *stack = g_rc_box_new0(struct raw_stack);
	size_t size = record->head.size - offsetof(struct stack_record, callers);

	stack->epoch = record->head.epoch;
	stack->skidded = record->skidded;
	stack->places = g_memdup2(record->callers, size);
	name_callers(namer, stack, size / sizeof(struct place), record->truncated,
		     &(struct raw_sample){ 0 });
	return stack;
}

static void raw_stack_clear(void *element)
{
	struct raw_stack *stack = element;

	stack_unref(stack->walked);
	stack_unref(stack->named);
	g_free(stack->places);
}

void raw_stack_unref(struct raw_stack *stack)
{
	if (stack)
		g_rc_box_release_full(stack, raw_stack_clear);
}

struct raw_sample raw_sample_copy(const struct raw_sample *sample)
{
	sample_hold(&sample->named);
	if (sample->stack)
		g_rc_box_acquire(sample->stack);
	return *sample;
}

void raw_sample_clear(struct raw_sample *sample)
{
	sample_clear(&sample->named);
	raw_stack_unref(sample->stack);
}

struct doubts namer_name(struct namer *namer, struct raw_sample *sample)
{
	struct raw_stack *stack = sample->stack;
	struct sample before = sample->named;
	struct doubts doubts = { 0 };

	sample->named.leaf = name_place(namer, sample->place, before.leaf, sample, &doubts.leaf);
	if (stack && stack->places)
		doubts.callers = name_callers(namer, stack, stack->walked->depth,
					      stack->walked->truncated, sample);
	sample->named.stack = stack ? stack->named : NULL;
	sample_hold(&sample->named);
	sample_clear(&before);
	return doubts;
}
