#include "inspect/types/transfer.h"

/* A realigned stack pointer is at no fixed place in the frame, so it gets a region of its own. */
#define REALIGNED_FRAME (-(1LL << 36))

static struct value load(const struct evidence *evidence, const struct op *op, int word)
{
	struct sum sum = op->sum;

	if (op->size != (op->pair ? 16 : 8) || op->memory != MEMORY_AT_SUM)
		return value_unknown();
	sum.offset += word * 8;
	return evidence_load(evidence, &sum);
}

static struct value multiply(const struct evidence *evidence, const struct op *op)
{
	struct value a = state_register(evidence->state, op->sum.index);
	struct value b = state_register(evidence->state, op->data[1]);
	struct value product = value_unknown();

	if (value_is_exact(&b, VALUE_NUMBER))
		product = value_scale(a, b.place.offset);
	else if (value_is_exact(&a, VALUE_NUMBER))
		product = value_scale(b, a.place.offset);
	return value_add(state_register(evidence->state, op->sum.base), product);
}

static struct value patch(struct value value, const struct sum *sum)
{
	if (!value_is_exact(&value, VALUE_NUMBER))
		return value_unknown();
	value.place.offset =
		(int64_t)((value.place.offset & ~(0xffffULL * sum->scale)) | sum->offset);
	return value;
}

static struct value compute(const struct evidence *evidence, const struct op *op)
{
	struct program *program = evidence->program;
	const struct state *state = evidence->state;
	struct value old = state_register(state, op->data[0]), value;

	switch (op->kind) {
	case OP_SUM:
		if (op->data[0] == program->lifter->stack_pointer && op->bits == BITS_AND)
			return value_exact(VALUE_FRAME, REALIGNED_FRAME);
		value = state_sum(program, state, &op->sum);
		/* A cursor may be advanced in another register and copied back. */
		if (op->sum.base >= 0 && (op->sum.offset || op->sum.index != NO_REGISTER))
			value.stepped = true;
		return value;
	case OP_PRODUCT:
		return multiply(evidence, op);
	case OP_PATCH:
		return patch(old, &op->sum);
	case OP_SELECT:
		return value_join(program, state_register(state, op->sum.base),
				  state_register(state, op->sum.index), false);
	case OP_LOAD:
		return value_scale(load(evidence, op, 0), op->factor ? op->factor : 1);
	case OP_LOAD_ADD:
		return value_add(old, load(evidence, op, 0));
	case OP_LOAD_SELECT:
		return value_join(program, old, load(evidence, op, 0), false);
	default:
		return value_unknown();
	}
}

static void store(const struct evidence *evidence, const struct op *op)
{
	struct state *state = evidence->state;
	struct value address = state_sum(evidence->program, state, &op->sum);
	int64_t offset = address.place.offset;

	if (address.kind != VALUE_FRAME)
		return;
	if (address.place.stride || op->memory != MEMORY_AT_SUM) {
		state_forget(state, offset, INT64_MAX);
		return;
	}
	state_forget(state, offset, offset + op->size);
	if (op->kind != OP_STORE || op->size != (op->pair ? 16 : 8))
		return;
	for (int word = 0; word <= op->pair; word++)
		state_spill(state, offset + word * 8, state_register(state, op->data[word]));
}

static struct value call_result(const struct evidence *evidence, const struct routine *routine,
				const struct op *op)
{
	struct program *program = evidence->program;
	Dwarf_Die *callee = routine_callee(routine, op);
	struct value target;

	if (callee)
		return value_of_type(program, type_of(program->types, callee));
	target = op->memory == MEMORY_AT_SUM ? load(evidence, op, 0)
					     : state_register(evidence->state, op->sum.base);
	if (target.kind != VALUE_POINTER || target.place.type->kind != TYPE_FUNCTION)
		return value_unknown();
	return value_of_type(program, type_target(program->types, target.place.type));
}

static void set_register(const struct evidence *evidence, int reg, struct value value,
			 uint32_t identity)
{
	const struct lifter *lifter = evidence->program->lifter;
	struct state *state = evidence->state;

	if (reg < 0)
		return;
	if (value.kind == VALUE_NUMBER && !value.identity)
		value.identity = identity;
	if (value.kind == VALUE_FRAME && reg != lifter->stack_pointer &&
	    !(reg == lifter->frame_pointer &&
	      value.place.offset == state->registers[lifter->stack_pointer].place.offset))
		state->exposed = MIN(state->exposed, value.place.offset);
	state->registers[reg] = value;
}

/* Only an address in an executable that is not position-independent fits in 32 bits. */
static struct value truncate_value(struct value value, const struct op *op)
{
	if (!op->narrow || value.kind == VALUE_NUMBER ||
	    (value.kind == VALUE_STATIC && op->sum.base == NO_REGISTER))
		return value;
	return value_unknown();
}

void transfer_apply(const struct evidence *evidence, const struct routine *routine, int at)
{
	const struct lifter *lifter = evidence->program->lifter;
	const struct op *op = &routine->ops[at];
	struct state *state = evidence->state;
	struct value results[2] = { value_unknown(), value_unknown() };
	int targets[2] = { NO_REGISTER, NO_REGISTER };
	uint32_t clobbers = op->clobbers, identity = (at + 1) * REGISTER_COUNT;

	if (op->writes)
		store(evidence, op);
	if (op->control == CONTROL_CALL) {
		targets[0] = 0;
		results[0] = call_result(evidence, routine, op);
		clobbers = lifter->call_clobbers;
		state_forget(state, state->exposed, INT64_MAX);
	} else if (op->kind != OP_STORE && op->kind != OP_OTHER && op->kind != OP_NOTHING) {
		targets[0] = (int)op->data[0];
		results[0] = truncate_value(compute(evidence, op), op);
	}
	if (op->kind == OP_LOAD && op->pair) {
		targets[1] = (int)op->data[1];
		results[1] = load(evidence, op, 1);
	}
	if (op->step && op->sum.base >= 0) {
		struct value *base = &state->registers[op->sum.base];

		*base = value_add(*base, value_exact(VALUE_NUMBER, op->step));
		base->stepped = true;
	}
	for (int reg = 0; reg < lifter->register_count; reg++)
		if (clobbers & register_bit(reg) && reg != targets[0])
			set_register(evidence, reg, value_unknown(), identity + reg);
	for (int word = 0; word < 2; word++)
		set_register(evidence, targets[word], results[word], identity + targets[word]);
}
