#include "inspect/types/routine.h"

#include <dwarf.h>

#include "common/containers.h"
#include "inspect/types/jump_tables.h"

#define MAX_OPS 200000
#define MAX_NESTING 200

static bool starts_below(const void *ops, size_t index, uint64_t address)
{
	return ((const struct op *)ops)[index].address < address;
}

int routine_seek(const struct routine *routine, uint64_t address)
{
	return (int)search_sorted(routine->ops, routine->op_count, address, starts_below);
}

int routine_find(const struct routine *routine, uint64_t address)
{
	int at = routine_seek(routine, address);

	return at < routine->op_count && routine->ops[at].address == address ? at : NO_INDEX;
}

Dwarf_Die *routine_callee(const struct routine *routine, const struct op *call)
{
	return g_hash_table_lookup(routine->callees, ID_KEY(call->address + call->length));
}

DEFINE_ORDER(compare_ops, struct op, address, RISING)

static bool decode(struct debug_program *program, struct routine *routine)
{
	GArray *ops = g_array_new(false, false, sizeof(struct op));
	Dwarf_Addr base, address, end;
	bool whole = true;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(&routine->die, at, &base, &address, &end)) > 0;) {
		routine->entry = routine->entry ? routine->entry : address;
		while (whole && address < end) {
			struct op op = program_decode(program, address);

			g_array_append_val(ops, op);
			address += op.length;
			whole = op.length && ops->len < MAX_OPS;
		}
	}
	g_array_sort(ops, compare_ops);
	routine->op_count = (int)ops->len;
	routine->ops = (struct op *)g_array_free(ops, false);
	return whole && routine->op_count;
}

static void add_callee(struct routine *routine, uint64_t return_address, const Dwarf_Die *callee)
{
	g_hash_table_insert(routine->callees, ID_KEY(return_address),
			    g_memdup2(callee, sizeof(*callee)));
}

/* DWARF's records of calls name the callee even when it is in another object. */
static void read_call_sites(struct routine *routine, Dwarf_Die *scope, int depth)
{
	DIE_FOR_EACH_CHILD(child, scope) {
		int tag = dwarf_tag(&child);
		bool gnu = tag == DW_TAG_GNU_call_site;
		Dwarf_Attribute attribute;
		Dwarf_Addr address;
		Dwarf_Die callee;

		if (depth && (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine))
			read_call_sites(routine, &child, depth - 1);
		if ((gnu || tag == DW_TAG_call_site) &&
		    dwarf_attr(&child, gnu ? DW_AT_low_pc : DW_AT_call_return_pc, &attribute) &&
		    !dwarf_formaddr(&attribute, &address) &&
		    die_reference(&child, gnu ? DW_AT_abstract_origin : DW_AT_call_origin, &callee))
			add_callee(routine, address, &callee);
	}
}

static void find_callees(struct debug_program *program, struct routine *routine)
{
	read_call_sites(routine, &routine->die, MAX_NESTING);
	for (struct op *op = routine->ops; op < routine->ops + routine->op_count; op++) {
		Dwarf_Die callee, *known;

		if (op->control != CONTROL_CALL)
			continue;
		if (op->target && !routine_callee(routine, op) &&
		    catalog_find_function(program->catalog, op->target, &callee))
			add_callee(routine, op->address + op->length, &callee);
		known = routine_callee(routine, op);
		if (known && dwarf_hasattr_integrate(known, DW_AT_noreturn))
			op->control = CONTROL_STOP;
	}
}

static bool falls_through(const struct routine *routine, int at)
{
	const struct op *op = &routine->ops[at];

	return op->control != CONTROL_JUMP && op->control != CONTROL_STOP &&
	       at + 1 < routine->op_count && op[1].address == op->address + op->length;
}

static int jump_target(const struct routine *routine, const struct op *op)
{
	bool jumps = op->control == CONTROL_JUMP || op->control == CONTROL_BRANCH;

	return jumps ? routine_find(routine, op->target) : NO_INDEX;
}

static void mark_blocks(struct routine *routine, const GArray *computed)
{
	routine->starts_block = g_new0(bool, routine->op_count + 1);
	routine->starts_block[0] = true;
	routine->starts_block[routine_seek(routine, routine->entry)] = true;
	for (guint i = 0; i < computed->len; i++)
		routine->starts_block[g_array_index(computed, struct computed_jump, i).to] = true;
	for (int at = 0; at < routine->op_count; at++) {
		int target = jump_target(routine, &routine->ops[at]);

		if (target != NO_INDEX)
			routine->starts_block[target] = true;
		if (!falls_through(routine, at) || routine->ops[at].control == CONTROL_BRANCH)
			routine->starts_block[at + 1] = true;
	}
}

static int add_block(struct routine *routine, int first)
{
	routine->blocks[routine->block_count] = (struct block){
		.first = first,
		.end = first,
		.rank = NO_INDEX,
		.from = g_array_new(false, false, sizeof(int)),
		.to = g_array_new(false, false, sizeof(int)),
	};
	return routine->block_count++;
}

static void link_blocks(struct routine *routine, int from, int to)
{
	g_array_append_val(routine->blocks[from].to, to);
	g_array_append_val(routine->blocks[to].from, from);
}

static bool share_one_table(const GArray *computed)
{
	uint64_t table = 0;

	STRUCTS_FOR_EACH(const struct computed_jump, jump, i, computed) {
		if (jump->from == NO_INDEX && table && table != jump->table)
			return false;
		table = jump->from == NO_INDEX ? jump->table : table;
	}
	return table;
}

static void make_blocks(struct routine *routine, const GArray *computed)
{
	g_autofree int *block_of = g_new(int, routine->op_count);
	g_autofree bool *has_own_table = g_new0(bool, routine->op_count);
	int hub, count = 1;

	for (int at = 0; at < routine->op_count; at++)
		count += routine->starts_block[at];
	routine->blocks = g_new(struct block, count);
	hub = add_block(routine, 0);
	routine->blocks[hub].dispatches = share_one_table(computed);
	for (int at = 0; at < routine->op_count; at++) {
		block_of[at] = routine->starts_block[at] ? add_block(routine, at)
							 : routine->block_count - 1;
		routine->blocks[block_of[at]].end = at + 1;
		routine->blocks[block_of[at]].is_root |= routine->ops[at].address == routine->entry;
	}
	STRUCTS_FOR_EACH(const struct computed_jump, jump, i, computed) {
		link_blocks(routine, jump->from == NO_INDEX ? hub : block_of[jump->from],
			    block_of[jump->to]);
		if (jump->from != NO_INDEX)
			has_own_table[jump->from] = true;
	}
	for (int block = hub + 1; block < routine->block_count; block++) {
		int last = routine->blocks[block].end - 1;
		const struct op *op = &routine->ops[last];
		int target = jump_target(routine, op);

		if (falls_through(routine, last))
			link_blocks(routine, block, block + 1);
		if (target != NO_INDEX)
			link_blocks(routine, block, block_of[target]);
		if (op->control == CONTROL_JUMP && !op->target && !has_own_table[last])
			link_blocks(routine, block, hub);
	}
}

/* Appends the blocks that `root` newly reaches, in reverse postorder. */
static void order_from(struct routine *routine, int root)
{
	g_autoptr(GArray) finished = g_array_new(false, false, sizeof(int));
	g_autoptr(GArray) path = g_array_new(false, false, sizeof(int));

	/* Until a block is finished, `rank` counts the successors that have been tried. */
	routine->blocks[root].is_root = true;
	routine->blocks[root].rank = 0;
	g_array_append_val(path, root);
	while (path->len) {
		int top = g_array_index(path, int, path->len - 1), next;
		struct block *block = &routine->blocks[top];

		if (block->rank == (int)block->to->len) {
			g_array_append_val(finished, top);
			g_array_set_size(path, path->len - 1);
			continue;
		}
		next = g_array_index(block->to, int, block->rank++);
		if (routine->blocks[next].rank == NO_INDEX) {
			routine->blocks[next].rank = 0;
			g_array_append_val(path, next);
		}
	}
	for (guint i = finished->len; i--;) {
		routine->blocks[g_array_index(finished, int, i)].rank = (int)routine->order->len;
		g_array_append_val(routine->order, g_array_index(finished, int, i));
	}
}

static bool is_padding(const struct routine *routine, const struct block *block)
{
	for (int at = block->first; at < block->end; at++)
		if (routine->ops[at].kind != OP_NOTHING)
			return false;
	return true;
}

static void order_blocks(struct routine *routine)
{
	for (int i = 0; i < routine->block_count; i++)
		if (routine->blocks[i].is_root)
			order_from(routine, i);
	for (int i = 0; i < routine->block_count; i++)
		if (routine->blocks[i].rank == NO_INDEX &&
		    !is_padding(routine, &routine->blocks[i]))
			order_from(routine, i);
}

static struct routine *routine_begin(Dwarf_Die *function)
{
	struct routine *routine = g_new0(struct routine, 1);

	routine->die = *function;
	routine->order = g_array_new(false, false, sizeof(int));
	routine->callees = id_table_create(g_free);
	return routine;
}

static void connect_ops(struct routine *routine, const GArray *computed)
{
	mark_blocks(routine, computed);
	make_blocks(routine, computed);
	order_blocks(routine);
}

struct routine *routine_create(struct debug_program *program, Dwarf_Die *function)
{
	g_autoptr(GArray) computed = g_array_new(false, false, sizeof(struct computed_jump));
	AUTO(routine) *routine = routine_begin(function);

	if (!decode(program, routine) || !jump_tables_read(program, routine, computed))
		return NULL;
	find_callees(program, routine);
	connect_ops(routine, computed);
	return g_steal_pointer(&routine);
}

struct routine *routine_create_single(struct debug_program *program, Dwarf_Die *function,
				      uint64_t address)
{
	g_autoptr(GArray) computed = g_array_new(false, false, sizeof(struct computed_jump));
	struct routine *routine = routine_begin(function);
	struct op op = program_decode(program, address);

	routine->ops = g_memdup2(&op, sizeof(op));
	routine->op_count = 1;
	connect_ops(routine, computed);
	return routine;
}

void routine_destroy(struct routine *routine)
{
	for (int i = 0; i < routine->block_count; i++) {
		g_array_unref(routine->blocks[i].from);
		g_array_unref(routine->blocks[i].to);
	}
	g_free(routine->blocks);
	g_free(routine->ops);
	g_free(routine->starts_block);
	g_array_unref(routine->order);
	g_hash_table_unref(routine->callees);
	g_free(routine);
}
