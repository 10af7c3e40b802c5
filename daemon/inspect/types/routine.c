#include "inspect/types/routine.h"

#include <dwarf.h>

#include "common/containers.h"

#define MAX_OPS 200000
#define MAX_NESTING 200
#define MAX_TABLE_ENTRIES 8192
#define LOOK_BACK 12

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

/* Indexes of ops. */
struct computed_jump {
	int from; /* NO_INDEX: any computed jump that has no entry of its own */
	int to;
	uint64_t table; /* the address of the table that says so */
};

struct table_reader {
	struct debug_program *program;
	const struct routine *routine;
	GArray *jumps;
	GHashTable *named; /* every address that the function mentions */
};

struct table {
	uint64_t address;
	uint64_t origin; /* what entries are added to; 0 if they are whole addresses */
	int64_t scale;
	int width;
};

static bool is_computed_jump(const struct op *op)
{
	return op->control == CONTROL_JUMP && !op->target;
}

/* The nearest earlier op, by address, that writes `reg`. */
static int last_write(const struct routine *routine, int at, int reg, int limit)
{
	for (int before = at - 1; before >= 0 && before >= at - limit; before--)
		if (routine->ops[before].clobbers & register_bit(reg))
			return before;
	return NO_INDEX;
}

/* The address that the op at `at` computes or reads from, less any index; 0 if it is not fixed. */
static uint64_t address_named(const struct table_reader *reader, int at)
{
	const struct routine *routine = reader->routine;
	const struct sum *sum = &routine->ops[at].sum;
	int page;

	if (sum->absolute || program_is_fixed_address(reader->program, sum->offset))
		return sum->offset;
	if (!reader->program->lifter->fixed_length || routine->ops[at].kind != OP_SUM ||
	    sum->index != NO_REGISTER)
		return 0;
	page = last_write(routine, at, sum->base, routine->op_count);
	if (page == NO_INDEX || !routine->ops[page].sum.absolute)
		return 0;
	return routine->ops[page].sum.offset + sum->offset;
}

static bool add_jump(struct table_reader *reader, int from, uint64_t target, uint64_t table)
{
	struct computed_jump jump = { from, routine_find(reader->routine, target), table };

	if (jump.to != NO_INDEX)
		g_array_append_val(reader->jumps, jump);
	return jump.to != NO_INDEX;
}

static uint64_t entry_target(struct table_reader *reader, const struct table *table, uint64_t entry,
			     bool is_signed)
{
	struct wire bytes = elf_file_bytes(reader->program->file, entry);
	int unused = 64 - table->width * 8;
	uint64_t number = 0;

	if (!table->origin)
		return program_read_address(reader->program, entry);
	if (!wire_copy(&bytes, &number, table->width))
		return 0;
	if (is_signed)
		number = (int64_t)(number << unused) >> unused;
	return table->origin + number * table->scale;
}

static bool ends_code(const struct routine *routine, uint64_t address)
{
	int at = routine_seek(routine, address);

	return at && routine->ops[at - 1].address + routine->ops[at - 1].length == address;
}

/* Reads until an entry leads outside the function or another table starts. Returns the count. */
static int read_table(struct table_reader *reader, const struct table *table, int from)
{
	int count = 0;

	for (; count < MAX_TABLE_ENTRIES; count++) {
		uint64_t entry = table->address + (uint64_t)count * table->width;
		uint64_t as_signed = entry_target(reader, table, entry, true);
		uint64_t as_unsigned = entry_target(reader, table, entry, false);
		bool inside;

		if (count && g_hash_table_contains(reader->named, ID_KEY(entry)))
			break;
		inside = add_jump(reader, from, as_signed, table->address);
		if (as_unsigned != as_signed)
			inside |= add_jump(reader, from, as_unsigned, table->address);
		/* A case that cannot happen may point just past the function. */
		if (!inside && !ends_code(reader->routine, as_signed))
			break;
	}
	return count;
}

/* Recognises `load entry; add it to an origin; jump`. Returns false if the jump is not one. */
static bool find_relative_table(struct table_reader *reader, int jump, struct table *table)
{
	const struct routine *routine = reader->routine;
	int add = last_write(routine, jump, routine->ops[jump].sum.base, LOOK_BACK);
	int parts[2], load, origin, base;

	if (add == NO_INDEX || routine->ops[add].kind != OP_SUM || routine->ops[add].sum.index < 0)
		return false;
	parts[0] = last_write(routine, add, routine->ops[add].sum.base, routine->op_count);
	parts[1] = last_write(routine, add, routine->ops[add].sum.index, routine->op_count);
	*table = (struct table){ .scale = routine->ops[add].sum.scale };
	if (parts[0] == NO_INDEX || parts[1] == NO_INDEX)
		return true;
	load = parts[routine->ops[parts[1]].kind == OP_LOAD];
	origin = parts[routine->ops[parts[1]].kind != OP_LOAD];
	base = last_write(routine, load, routine->ops[load].sum.base, routine->op_count);
	table->width = routine->ops[load].size;
	table->origin = address_named(reader, origin);
	/* An address set many instructions earlier may belong to another path. */
	if (base != NO_INDEX && table->origin && table->width && table->width <= 4 &&
	    (reader->program->lifter->fixed_length || jump - base < LOOK_BACK))
		table->address = address_named(reader, base);
	return true;
}

static bool is_explained(const struct table_reader *reader, uint64_t table)
{
	STRUCTS_FOR_EACH(struct computed_jump, jump, i, reader->jumps)
		if (jump->table == table)
			return true;
	return false;
}

static void read_any_tables(struct table_reader *reader)
{
	HASH_FOR_EACH(void, key, iter, reader->named) {
		uint64_t address = (uintptr_t)key;

		if (is_explained(reader, address) || add_jump(reader, NO_INDEX, address, address))
			continue;
		read_table(reader, &(struct table){ address, 0, 1, 8 }, NO_INDEX);
		read_table(reader, &(struct table){ address, address, 1, 4 }, NO_INDEX);
	}
}

/*
 * Finds where switches and computed gotos may lead; false if there is a table that it cannot read.
 * An extra target only loses some types, but a missed one gives wrong answers, so this errs towards
 * too many.
 */
static bool read_jump_tables(struct debug_program *program, const struct routine *routine,
			     GArray *jumps)
{
	g_autoptr(GHashTable) named = id_table_create(NULL);
	struct table_reader reader = { program, routine, jumps, named };
	bool any = false, unexplained = false;

	for (int at = 0; at < routine->op_count; at++)
		any |= is_computed_jump(&routine->ops[at]);
	for (int at = 0; any && at < routine->op_count; at++)
		if (address_named(&reader, at))
			g_hash_table_add(named, ID_KEY(address_named(&reader, at)));

	for (int at = 0; any && at < routine->op_count; at++) {
		struct table table;

		if (!is_computed_jump(&routine->ops[at]))
			continue;
		if (!find_relative_table(&reader, at, &table)) {
			unexplained = true;
		} else if (!table.address || !read_table(&reader, &table, at)) {
			/* x86's entries are relative to the table: read_any_tables() finds it. */
			if (program->lifter->fixed_length)
				return false;
			unexplained = true;
		}
	}
	if (unexplained)
		read_any_tables(&reader);
	return true;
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
	STRUCTS_FOR_EACH(struct computed_jump, jump, i, computed)
		routine->starts_block[jump->to] = true;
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
	int hub;

	routine->blocks = g_new(struct block, routine->op_count + 1);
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
		if (is_computed_jump(op) && !has_own_table[last])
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

struct routine *routine_create(struct debug_program *program, Dwarf_Die *function,
			       const struct op *only)
{
	g_autoptr(GArray) computed = g_array_new(false, false, sizeof(struct computed_jump));
	AUTO(routine) *routine = g_new0(struct routine, 1);

	routine->die = *function;
	routine->order = g_array_new(false, false, sizeof(int));
	routine->callees = id_table_create(g_free);
	if (only) {
		routine->ops = g_memdup2(only, sizeof(*only));
		routine->op_count = 1;
	} else if (decode(program, routine) && read_jump_tables(program, routine, computed)) {
		find_callees(program, routine);
	} else {
		return NULL;
	}
	mark_blocks(routine, computed);
	make_blocks(routine, computed);
	order_blocks(routine);
	return g_steal_pointer(&routine);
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
