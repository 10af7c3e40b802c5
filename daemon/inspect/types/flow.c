#include "inspect/types/flow.h"

#include "common/containers.h"
#include "inspect/types/bit_fields.h"
#include "inspect/types/transfer.h"

#define MAX_PASSES 40

struct block_flow {
	struct state *out; /* NULL until the block has been reached */
	struct state *loop; /* all that has ever been known at the head of a loop */
	struct sum frame;
	bool has_frame;
	bool stale;
};

struct flow {
	struct program *program;
	const struct routine *routine;
	struct variables *variables;
	struct block_flow *blocks;
};

static void join_edges(struct flow *flow, int index, bool around, struct state *state, bool *any)
{
	const struct block *blocks = flow->routine->blocks, *block = &blocks[index];

	for (guint i = 0; i < block->from->len; i++) {
		int from = g_array_index(block->from, int, i);
		const struct state *out = flow->blocks[from].out;

		if (!out || (blocks[from].rank >= block->rank) != around)
			continue;
		if (*any)
			state_join(flow->program, state, out, around);
		else
			*state = *out;
		*any = true;
	}
}

static bool heads_loop(const struct routine *routine, const struct block *block)
{
	for (guint i = 0; i < block->from->len; i++)
		if (routine->blocks[g_array_index(block->from, int, i)].rank >= block->rank)
			return true;
	return false;
}

static void start_state(struct flow *flow, const struct block *block, struct state *state)
{
	const struct lifter *lifter = flow->program->lifter;

	state_init(state);
	if (flow->routine->ops[block->first].address == flow->routine->entry)
		state->registers[lifter->stack_pointer] =
			value_exact(VALUE_FRAME, -lifter->entry_depth);
}

static struct evidence evidence_at(struct flow *flow, int at, struct state *state)
{
	return (struct evidence){ flow->program, variables_at(flow->variables, at), state };
}

/* A variable that is in its register on one path into a block, and is used after, is on all. */
static void trust_homes(struct flow *flow, const struct block *block, struct state *state)
{
	ARRAY_FOR_EACH(struct binding, home, j, variables_at(flow->variables, block->first)) {
		struct place place = { .type = home->type, .reach = REACH_PLAIN };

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

/* A pointer to bytes may be to anything. */
static bool says_type(const struct value *value)
{
	struct field_path path;

	return value->kind == VALUE_POINTER && value->place.type->size &&
	       !(place_find_field(value->place, &(struct access){ .size = 1 }, &path) ==
			 TYPING_TYPED &&
		 path.whole && (!path.depth || value->place.stride));
}

/*
 * To the compiler, an interpreter's gotos are one jump, so a register that is used beyond it holds
 * the same variable whichever way it was reached: the paths that know its type speak for the rest.
 */
static void trust_dispatch(struct flow *flow, int index, struct state *state)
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

			if (!out || !says_type(&out->registers[reg]))
				continue;
			if (value->kind != VALUE_POINTER)
				*value = out->registers[reg];
			*value = value_join(flow->program, *value, out->registers[reg], true);
			value->disputed = value->kind != VALUE_POINTER;
		}
	}
}

/* What is known as a block starts. At the head of a loop that only ever shrinks, so it settles. */
static void enter_block(struct flow *flow, int index, struct state *state)
{
	const struct block *block = &flow->routine->blocks[index];
	struct block_flow *known = &flow->blocks[index];
	bool any = block->is_root;

	start_state(flow, block, state);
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
	trust_homes(flow, block, state);
	if (block->dispatches)
		trust_dispatch(flow, index, state);
	if (known->has_frame)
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
		struct evidence evidence = evidence_at(flow, at, state);

		evidence_apply(&evidence);
		transfer_apply(&evidence, flow->routine, at);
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
	for (guint i = 0; i < block->to->len; i++)
		flow->blocks[g_array_index(block->to, int, i)].stale = true;
}

static bool settle(struct flow *flow)
{
	const GArray *order = flow->routine->order;

	for (int pass = 0; pass < MAX_PASSES; pass++) {
		bool quiet = true;

		for (guint i = 0; i < order->len; i++) {
			int index = g_array_index(order, int, i);

			if (flow->blocks[index].stale) {
				quiet = false;
				visit(flow, index);
			}
		}
		if (quiet)
			return true;
	}
	return false;
}

struct flow *flow_create(struct program *program, const struct routine *routine)
{
	AUTO(flow) *flow = g_new0(struct flow, 1);

	flow->program = program;
	flow->routine = routine;
	flow->variables = variables_create(program, routine);
	flow->blocks = g_new0(struct block_flow, routine->block_count);
	for (int i = 0; i < routine->block_count; i++) {
		const struct block *block = &routine->blocks[i];

		flow->blocks[i].stale = true;
		flow->blocks[i].has_frame =
			block->first < block->end &&
			program_find_frame(program, routine->ops[block->first].address,
					   &flow->blocks[i].frame);
	}
	return settle(flow) ? g_steal_pointer(&flow) : NULL;
}

void flow_destroy(struct flow *flow)
{
	for (int i = 0; i < flow->routine->block_count; i++) {
		g_free(flow->blocks[i].out);
		g_free(flow->blocks[i].loop);
	}
	g_free(flow->blocks);
	variables_destroy(flow->variables);
	g_free(flow);
}

static bool ends_by(const void *blocks, size_t index, uint64_t at)
{
	return ((const struct block *)blocks)[index].end <= (int)at;
}

enum typing flow_find_field(struct flow *flow, int at, struct field_path *path)
{
	static const enum typing without_address[] = {
		[MEMORY_NONE] = TYPING_NO_OPERAND,     [MEMORY_STACK] = TYPING_STACK,
		[MEMORY_THREAD] = TYPING_THREAD_LOCAL, [MEMORY_SPREAD] = TYPING_SPREAD,
		[MEMORY_UNDECODED] = TYPING_UNDECODED,
	};
	const struct op *op = &flow->routine->ops[at];
	int index =
		(int)search_sorted(flow->routine->blocks, flow->routine->block_count, at, ends_by);
	struct access access = { MAX(op->size, 1), op->kind == OP_STORE, 0 };
	struct state state;
	struct evidence evidence = evidence_at(flow, at, &state);

	if (op->memory != MEMORY_AT_SUM)
		return without_address[op->memory];
	access.bits = bit_fields_used(flow->routine, at);
	enter_block(flow, index, &state);
	run_ops(flow, flow->routine->blocks[index].first, at, &state);
	evidence_apply(&evidence);
	return evidence_find_field(&evidence, &op->sum, &access, path);
}
