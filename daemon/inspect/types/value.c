#include "inspect/types/value.h"

/* Nothing larger is a distance within an object, and sums of these cannot overflow. */
#define MAX_MAGNITUDE (1LL << 46)

static bool is_in_range(int64_t number)
{
	return number > -MAX_MAGNITUDE && number < MAX_MAGNITUDE;
}

struct value value_of_type(struct debug_program *program, struct type *type)
{
	if (!type || type->kind != TYPE_POINTER)
		return value_unknown();
	return value_pointer((struct type_place){ .type = type_target(program->types, type),
						  .reach = REACH_PLAIN });
}

bool value_place(struct debug_program *program, const struct value *value, struct type_place *place)
{
	*place = value->place;
	if (value->kind == VALUE_STATIC)
		return program_find_global(program, place->offset, place->stride, place);
	return value->kind == VALUE_POINTER;
}

struct value value_add(struct value a, struct value b)
{
	struct value sum = b.kind == VALUE_NUMBER ? a : b;
	const struct value *number = b.kind == VALUE_NUMBER ? &b : &a;
	int64_t stride = number->place.stride;

	if (number->kind != VALUE_NUMBER || !is_in_range(number->place.offset) ||
	    (sum.kind != VALUE_STATIC && !is_in_range(sum.place.offset)))
		return value_unknown();
	sum.place.offset = (int64_t)((uint64_t)sum.place.offset + number->place.offset);
	sum.disputed |= number->disputed;
	if (!stride)
		return sum;
	if (sum.kind == VALUE_POINTER) {
		place_add_stride(&sum.place, stride);
	} else if (sum.kind == VALUE_NUMBER && !sum.place.stride) {
		sum.place.stride = stride;
		sum.identity = number->identity;
	} else if (sum.kind == VALUE_NUMBER && sum.identity && sum.identity == number->identity) {
		sum.place.stride += stride;
	} else {
		sum.place.stride = common_stride(sum.place.stride, stride);
		sum.identity = 0;
	}
	return is_in_range(sum.place.stride) ? sum : value_unknown();
}

struct value value_scale(struct value value, int64_t factor)
{
	struct type_place *place = &value.place;

	if (factor == 1)
		return value;
	if (value.kind != VALUE_NUMBER)
		value = value_unknown();
	if (__builtin_mul_overflow(place->offset, factor, &place->offset) ||
	    __builtin_mul_overflow(place->stride, factor, &place->stride) ||
	    !is_in_range(place->offset) || !is_in_range(place->stride))
		return value_unknown();
	value.disputed = false;
	return value;
}

static bool value_equal(const struct value *a, const struct value *b)
{
	return a->kind == b->kind && a->place.offset == b->place.offset &&
	       a->place.stride == b->place.stride && a->place.reach == b->place.reach &&
	       a->place.array_follows == b->place.array_follows &&
	       a->place.limit == b->place.limit && a->stepped == b->stepped &&
	       a->disputed == b->disputed &&
	       (a->kind != VALUE_POINTER || type_same(a->place.type, b->place.type));
}

/* Keeps the offset that an index starts from, since that tells which array it is an index of. */
static struct value join_offsets(struct value a, struct value b, bool back_edge)
{
	int64_t apart = (int64_t)((uint64_t)b.place.offset - a.place.offset);
	struct value both = a;

	if (!is_in_range(apart))
		return value_unknown();
	both.place.stride = common_stride(common_stride(a.place.stride, b.place.stride), apart);
	both.disputed |= b.disputed;
	if (back_edge && b.stepped)
		return both;
	if (!a.place.stride != !b.place.stride)
		both.place.offset = a.place.stride ? a.place.offset : b.place.offset;
	else if (!back_edge)
		both.place.offset = MIN(a.place.offset, b.place.offset);
	return both;
}

static struct value join(struct debug_program *program, struct value a, struct value b,
			 bool back_edge)
{
	struct value unknown = value_unknown();
	bool stepped = back_edge && b.stepped;
	struct type_place left, right, both;

	if (a.kind == b.kind && a.kind != VALUE_POINTER &&
	    (a.kind != VALUE_STATIC || stepped || a.place.offset == b.place.offset))
		return join_offsets(a, b, back_edge);
	/* NULL and small error codes are never dereferenced, so the other value decides. */
	if (value_is_exact(&a, VALUE_NUMBER) && ABS(a.place.offset % MAX_MAGNITUDE) < 4096)
		return b;
	if (value_is_exact(&b, VALUE_NUMBER) && ABS(b.place.offset % MAX_MAGNITUDE) < 4096)
		return a;
	if (!value_place(program, &a, &left) || !value_place(program, &b, &right))
		return unknown;
	if (place_join(&left, &right, stepped, &both))
		return value_pointer(both);
	unknown.disputed = left.type->size && right.type->size;
	return unknown;
}

struct value value_join(struct debug_program *program, struct value a, struct value b,
			bool back_edge)
{
	struct value both = value_equal(&a, &b) ? a : join(program, a, b, back_edge);

	both.identity = 0;
	both.stepped = !back_edge && (a.stepped || b.stepped);
	return both;
}

void state_init(struct state *state)
{
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		state->registers[reg] = value_unknown();
	state->slot_count = 0;
	state->exposed = INT64_MAX;
}

struct value state_register(const struct state *state, int reg)
{
	if (reg == NO_REGISTER)
		return value_exact(VALUE_NUMBER, 0);
	return reg == ANY_REGISTER ? value_unknown() : state->registers[reg];
}

struct value state_sum(struct debug_program *program, const struct state *state,
		       const struct sum *sum)
{
	struct value index = value_scale(state_register(state, sum->index), sum->scale);
	struct value total = value_add(state_register(state, sum->base), index);
	bool absolute = sum->absolute || (total.kind == VALUE_NUMBER &&
					  program_is_fixed_address(program, sum->offset));

	return value_add(total, value_exact(absolute ? VALUE_STATIC : VALUE_NUMBER, sum->offset));
}

struct value state_slot(const struct state *state, int64_t offset)
{
	for (int i = 0; i < state->slot_count; i++)
		if (state->slots[i].offset == offset)
			return state->slots[i].value;
	return value_unknown();
}

void state_forget(struct state *state, int64_t start, int64_t end)
{
	int kept = 0;

	for (int i = 0; i < state->slot_count; i++)
		if (state->slots[i].offset + 8 <= start || state->slots[i].offset >= end)
			state->slots[kept++] = state->slots[i];
	state->slot_count = kept;
}

void state_spill(struct state *state, int64_t offset, struct value value)
{
	state_forget(state, offset, offset + 8);
	if (!value_is_unknown(&value) && state->slot_count < MAX_SLOTS)
		state->slots[state->slot_count++] = (struct slot){ offset, value };
}

void state_join(struct debug_program *program, struct state *state, const struct state *other,
		bool back_edge)
{
	int kept = 0;

	state->exposed = MIN(state->exposed, other->exposed);
	for (int reg = 0; reg < program->lifter->register_count; reg++)
		state->registers[reg] = value_join(program, state->registers[reg],
						   other->registers[reg], back_edge);
	for (int i = 0; i < state->slot_count; i++) {
		struct slot slot = state->slots[i];

		slot.value =
			value_join(program, slot.value, state_slot(other, slot.offset), back_edge);
		if (!value_is_unknown(&slot.value))
			state->slots[kept++] = slot;
	}
	state->slot_count = kept;
}

bool state_equal(const struct state *a, const struct state *b)
{
	if (a->exposed != b->exposed || a->slot_count != b->slot_count)
		return false;
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		if (!value_equal(&a->registers[reg], &b->registers[reg]))
			return false;
	for (int i = 0; i < a->slot_count; i++) {
		struct value other = state_slot(b, a->slots[i].offset);

		if (!value_equal(&a->slots[i].value, &other))
			return false;
	}
	return true;
}
