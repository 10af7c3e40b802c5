#include "inspect/types/state.h"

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

struct value state_sum(struct program *program, const struct state *state, const struct sum *sum)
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

void state_join(struct program *program, struct state *state, const struct state *other,
		bool around)
{
	int kept = 0;

	state->exposed = MIN(state->exposed, other->exposed);
	for (int reg = 0; reg < program->lifter->register_count; reg++)
		state->registers[reg] =
			value_join(program, state->registers[reg], other->registers[reg], around);
	for (int i = 0; i < state->slot_count; i++) {
		struct slot slot = state->slots[i];

		slot.value =
			value_join(program, slot.value, state_slot(other, slot.offset), around);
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
