#include "common/wire.h"
#include "keys/key.h"

/* Frame 0 is the outermost, and the last is the sampled function. */
static const struct symbol *frame_symbol(const struct sample *sample, uint32_t depth,
					 uint32_t frame)
{
	return frame == depth ? sample->leaf.symbol
			      : sample->stack->callers[depth - 1 - frame].symbol;
}

static bool is_truncated(const struct sample *sample)
{
	return !sample->stack || sample->stack->truncated;
}

static void identify(void *state G_GNUC_UNUSED, const struct sample *sample, GByteArray *identity)
{
	uint32_t depth = sample->stack ? sample->stack->depth : 0;

	wire_put_varint(identity, depth * 2 + is_truncated(sample));
	for (uint32_t frame = 0; frame <= depth; frame++) {
		const struct symbol *symbol = frame_symbol(sample, depth, frame);

		wire_put_string(identity, symbol->name);
		if (!symbol->name)
			wire_put_string(identity, symbol->object->path);
	}
}

static void describe(void *state G_GNUC_UNUSED, const struct sample *sample, json_object *row)
{
	uint32_t depth = sample->stack ? sample->stack->depth : 0;
	json_object *names = json_add_array(row, "stack");

	for (uint32_t frame = 0; frame <= depth; frame++)
		json_object_array_add(names, json_text(frame_symbol(sample, depth, frame)->name));
	json_set_bool(row, "truncated", is_truncated(sample));
}

static void describe_other(json_object *row)
{
	json_add_array(row, "stack");
	json_set_bool(row, "truncated", true);
}

const struct key stack_key = {
	.id = KEY_stack,
	.details = DETAIL_SYMBOL | DETAIL_STACK,
	.identify = identify,
	.describe = describe,
	.describe_other = describe_other,
};
