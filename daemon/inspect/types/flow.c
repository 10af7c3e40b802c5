#include "inspect/types/flow.h"

#include "common/containers.h"
#include "inspect/types/bit_fields.h"
#include "inspect/types/evidence.h"

/* A realigned stack pointer is at no fixed place in the frame, so it gets a region of its own. */
#define REALIGNED_FRAME (-(1LL << 36))
#define MAX_PASSES 40

static struct value load(const struct type_evidence *evidence, const struct op *op, int word)
{
	struct sum sum = op->sum;

	if (op->size != (op->pair ? 16 : 8) || op->memory != MEMORY_AT_SUM)
		return value_unknown();
	sum.offset += word * 8;
	return evidence_load(evidence, &sum);
}

static struct value multiply(const struct type_evidence *evidence, const struct op *op)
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

static struct value compute(const struct type_evidence *evidence, const struct op *op)
{
	struct debug_program *program = evidence->program;
	const struct state *state = evidence->state;
	struct value old = state_register(state, op->data[0]), value;

	switch (op->kind) {
	case OP_SUM:
		if (op->data[0] == program->lifter->stack_pointer && op->bits == BITS_AND)
			return value_exact(VALUE_FRAME, REALIGNED_FRAME);
		value = state_sum(program, state, &op->sum);
		/* A loop may advance its pointer in another register and copy it back. */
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

static void store(const struct type_evidence *evidence, const struct op *op)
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

static struct value call_result(const struct type_evidence *evidence, const struct routine *routine,
				const struct op *op)
{
	struct debug_program *program = evidence->program;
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

static void set_register(const struct type_evidence *evidence, int reg, struct value value,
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

/* Moves evidence->state from before op `at` to after it. */
static void run_op(const struct type_evidence *evidence, const struct routine *routine, int at)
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

struct block_flow {
	struct state *out; /* NULL until the block has been reached */
	struct state *loop; /* at a loop's head: the join of every state so far */
	struct sum frame; /* from program_find_frame() */
	bool stale;
};

struct flow {
	struct debug_program *program;
	struct routine *routine;
	GPtrArray *bindings; /* owns those in `bindings_at` */
	GPtrArray *bindings_at; /* from variables_read() */
	struct block_flow *blocks;
};

static void join_edges(struct flow *flow, int index, bool back_edge, struct state *state, bool *any)
{
	const struct block *blocks = flow->routine->blocks, *block = &blocks[index];

	STRUCTS_FOR_EACH(int, from, i, block->from) {
		const struct state *out = flow->blocks[*from].out;

		if (!out || (blocks[*from].rank >= block->rank) != back_edge)
			continue;
		if (*any)
			state_join(flow->program, state, out, back_edge);
		else
			*state = *out;
		*any = true;
	}
}

static bool heads_loop(const struct routine *routine, const struct block *block)
{
	STRUCTS_FOR_EACH(int, from, i, block->from)
		if (routine->blocks[*from].rank >= block->rank)
			return true;
	return false;
}

static struct type_evidence evidence_at(struct flow *flow, int at, struct state *state)
{
	return (struct type_evidence){ flow->program, flow->bindings_at->pdata[at], state };
}

/*
 * A variable that is in its home register on one path into a block, and is live there, must be in
 * it on every path.
 */
static void infer_from_homes(struct flow *flow, const struct block *block, struct state *state)
{
	const GPtrArray *bindings = flow->bindings_at->pdata[block->first];

	ARRAY_FOR_EACH(struct var_binding, home, j, bindings) {
		struct type_place place = { .type = home->type, .reach = REACH_PLAIN };

		for (guint i = 0; home->kind == BINDING_HOME && i < block->from->len; i++) {
			const struct state *out =
				flow->blocks[g_array_index(block->from, int, i)].out;
			struct value *value = &state->registers[home->reg];

			if (out && value_is_unknown(value) &&
			    out->registers[home->reg].kind == VALUE_POINTER &&
			    place_holds(&out->registers[home->reg].place, &place))
				*value = value_pointer(place);
		}
	}
}

/* Whether this points to a known type. A pointer to bytes may point to anything. */
static bool has_known_type(const struct value *value)
{
	struct field_path path;

	return value->kind == VALUE_POINTER && value->place.type->size &&
	       !(place_find_field(value->place, &(struct access){ .size = 1 }, &path) ==
			 TYPING_TYPED &&
		 path.whole && (!path.depth || value->place.stride));
}

/*
 * The compiler treats an interpreter's computed gotos as one jump, so a register that is live
 * across it holds the same variable on every path. A type that is known on some paths therefore
 * applies to all.
 */
static void infer_at_dispatch(struct flow *flow, int index, struct state *state)
{
	const struct lifter *lifter = flow->program->lifter;
	const GArray *from = flow->routine->blocks[index].from;
	const struct state *before = flow->blocks[index].out;

	for (int reg = 0; reg < lifter->register_count; reg++) {
		struct value *value = &state->registers[reg];

		if (lifter->call_clobbers & register_bit(reg) || !value_is_unknown(value))
			continue;
		*value = before ? before->registers[reg] : value_unknown();
		for (guint i = 0; i < from->len && !value->disputed; i++) {
			const struct state *out = flow->blocks[g_array_index(from, int, i)].out;

			if (!out || !has_known_type(&out->registers[reg]))
				continue;
			if (value->kind != VALUE_POINTER)
				*value = out->registers[reg];
			*value = value_join(flow->program, *value, out->registers[reg], true);
			value->disputed = value->kind != VALUE_POINTER;
		}
	}
}

/*
 * What is known as a block starts. At the head of a loop it can only become less specific, so the
 * iteration ends.
 */
static void enter_block(struct flow *flow, int index, struct state *state)
{
	const struct block *block = &flow->routine->blocks[index];
	struct block_flow *known = &flow->blocks[index];
	const struct lifter *lifter = flow->program->lifter;
	bool any = block->is_root;

	state_init(state);
	if (flow->routine->ops[block->first].address == flow->routine->entry)
		state->registers[lifter->stack_pointer] =
			value_exact(VALUE_FRAME, -lifter->entry_depth);
	join_edges(flow, index, false, state, &any);
	if (known->loop) {
		struct state entering = *state;

		*state = *known->loop;
		state_join(flow->program, state, &entering, true);
		join_edges(flow, index, true, state, &any);
		*known->loop = *state;
	} else if (heads_loop(flow->routine, block)) {
		known->loop = g_memdup2(state, sizeof(*state));
	}
	infer_from_homes(flow, block, state);
	if (block->dispatches)
		infer_at_dispatch(flow, index, state);
	if (block->first < block->end && known->frame.base >= 0)
		state->registers[known->frame.base] =
			value_exact(VALUE_FRAME, -known->frame.offset);
	for (int reg = 0; reg < REGISTER_COUNT; reg++)
		state->registers[reg].identity = state->registers[reg].kind == VALUE_NUMBER
							 ? (reg ? (uint32_t)reg : UINT32_MAX)
							 : 0;
	for (int i = 0; i < state->slot_count; i++)
		state->slots[i].value.identity = 0;
}

static void run_ops(struct flow *flow, int first, int end, struct state *state)
{
	for (int at = first; at < end; at++) {
		struct type_evidence evidence = evidence_at(flow, at, state);

		evidence_apply(&evidence);
		run_op(&evidence, flow->routine, at);
	}
}

static void visit(struct flow *flow, int index)
{
	const struct block *block = &flow->routine->blocks[index];
	struct block_flow *known = &flow->blocks[index];
	struct state state;

	known->stale = false;
	enter_block(flow, index, &state);
	run_ops(flow, block->first, block->end, &state);
	if (known->out && state_equal(known->out, &state))
		return;
	g_free(known->out);
	known->out = g_memdup2(&state, sizeof(state));
	STRUCTS_FOR_EACH(int, to, i, block->to)
		flow->blocks[*to].stale = true;
}

static bool converge(struct flow *flow)
{
	for (int pass = 0; pass < MAX_PASSES; pass++) {
		bool unchanged = true;

		STRUCTS_FOR_EACH(int, index, i, flow->routine->order) {
			if (flow->blocks[*index].stale) {
				unchanged = false;
				visit(flow, *index);
			}
		}
		if (unchanged)
			return true;
	}
	return false;
}

struct flow *flow_create(struct debug_program *program, Dwarf_Die *function, const struct op *only)
{
	struct routine *routine = routine_create(program, function, only);
	AUTO(flow) *flow = NULL;

	if (!routine)
		return NULL;
	flow = g_new0(struct flow, 1);
	flow->program = program;
	flow->routine = routine;
	flow->bindings = g_ptr_array_new_with_free_func(g_free);
	flow->bindings_at = variables_read(program, routine, flow->bindings);
	flow->blocks = g_new0(struct block_flow, routine->block_count);
	for (int i = 0; i < routine->block_count; i++) {
		uint64_t address = routine->ops[routine->blocks[i].first].address;

		flow->blocks[i].stale = true;
		flow->blocks[i].frame = program_find_frame(program, address);
	}
	return converge(flow) ? g_steal_pointer(&flow) : NULL;
}

void flow_destroy(struct flow *flow)
{
	for (int i = 0; i < flow->routine->block_count; i++) {
		g_free(flow->blocks[i].out);
		g_free(flow->blocks[i].loop);
	}
	g_free(flow->blocks);
	g_ptr_array_unref(flow->bindings_at);
	g_ptr_array_unref(flow->bindings);
	routine_destroy(flow->routine);
	g_free(flow);
}

static bool ends_by(const void *blocks, size_t index, uint64_t at)
{
	return ((const struct block *)blocks)[index].end <= (int)at;
}

enum typing flow_find_field(struct flow *flow, uint64_t address, struct field_path *path)
{
	static const enum typing without_address[] = {
		[MEMORY_NONE] = TYPING_NO_OPERAND,     [MEMORY_STACK] = TYPING_STACK,
		[MEMORY_THREAD] = TYPING_THREAD_LOCAL, [MEMORY_SPREAD] = TYPING_SPREAD,
		[MEMORY_UNDECODED] = TYPING_UNDECODED,
	};
	const struct routine *routine = flow->routine;
	int at = routine_find(routine, address);

	if (at == NO_INDEX)
		return TYPING_UNDECODED;
	if (routine->ops[at].memory != MEMORY_AT_SUM)
		return without_address[routine->ops[at].memory];

	const struct op *op = &routine->ops[at];
	int index = (int)search_sorted(routine->blocks, routine->block_count, at, ends_by);
	struct access access = { MAX(op->size, 1), op->kind == OP_STORE,
				 bit_fields_used(routine, at) };
	struct state state;
	struct type_evidence evidence = evidence_at(flow, at, &state);

	enter_block(flow, index, &state);
	run_ops(flow, routine->blocks[index].first, at, &state);
	evidence_apply(&evidence);
	return evidence_find_field(&evidence, &op->sum, &access, path);
}
