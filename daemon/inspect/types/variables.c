#include "inspect/types/variables.h"

#include <dwarf.h>

#include "common/containers.h"

#define HOME_ALWAYS (-2)
#define MAX_NESTING 200
#define MAX_AT_ONCE 512
#define MAX_DISTANCE (1LL << 31)

static bool overwrites(const struct debug_program *program, const struct op *op, int reg)
{
	uint32_t written = op->clobbers | (op->step ? register_bit(op->sum.base) : 0);

	if (op->control == CONTROL_CALL)
		written |= program->lifter->call_clobbers;
	return written & register_bit(reg);
}

/*
 * When a function is too large for gcc to track its variables, DWARF gives each one register, its
 * home, for the whole of its scope, though it is there only while it is live.
 *
 * Gives HOME_ALWAYS if nothing in `scope` overwrites `reg`. If one instruction does, that must be
 * the variable's assignment, and this gives the op after it. Otherwise NO_INDEX.
 */
static int home_holds_variable(const struct debug_program *program, const struct routine *routine,
			       Dwarf_Die *scope, int reg)
{
	int lowest = routine->op_count, highest = 0, writes = 0, write = 0;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(scope, next, &base, &start, &end)) > 0;) {
		int first = routine_seek(routine, start), last = routine_seek(routine, end);

		lowest = MIN(lowest, first);
		highest = MAX(highest, last);
		for (int at = first; at < last && writes < 2; at++) {
			if (overwrites(program, &routine->ops[at], reg)) {
				write = at;
				writes++;
			}
		}
	}
	if (writes == 1 && routine->ops[write].control != CONTROL_CALL &&
	    !routine->starts_block[write + 1])
		return write + 1;
	for (int at = lowest; at < highest; at++)
		if (overwrites(program, &routine->ops[at], reg))
			return NO_INDEX;
	return HOME_ALWAYS;
}

struct variables {
	struct debug_program *program;
	const struct routine *routine;
	GPtrArray *owner;
	GPtrArray *at; /* what variables_read() returns */
	int frame_base; /* NO_REGISTER for the frame's own address; ANY_REGISTER if unknown */
	bool tracked; /* some variable has a list of locations */
	bool has_homes; /* some variable is in a register throughout its scope */
	GArray *homes; /* struct home */
};

/* A binding for the whole of a scope. */
struct home {
	struct var_binding *binding;
	Dwarf_Die scope;
	bool is_parameter; /* of the function itself, so nothing here assigns it */
};

/* A variable over one range of addresses. */
struct lifetime {
	Dwarf_Die *scope;
	bool is_parameter;
	Dwarf_Addr start;
	Dwarf_Addr end;
};

static void bind_range(struct variables *variables, struct var_binding *binding, uint64_t start,
		       uint64_t end)
{
	const struct routine *routine = variables->routine;
	int first = routine_seek(routine, start), last = routine_seek(routine, end);

	/* An empty range holds just before the instruction there, unless other paths join at it. */
	if (start == end && routine_find(routine, start) != NO_INDEX &&
	    (!routine->starts_block[first] || start == routine->entry))
		last++;
	for (int at = first; at < last; at++)
		if (((GPtrArray *)variables->at->pdata[at])->len < MAX_AT_ONCE)
			g_ptr_array_add(variables->at->pdata[at], binding);
}

static void add_binding(struct variables *variables, const struct lifetime *lifetime,
			struct var_binding binding)
{
	struct home home = { NULL, *lifetime->scope, lifetime->is_parameter };

	if (binding.reg >= variables->program->lifter->register_count ||
	    binding.offset < -MAX_DISTANCE || binding.offset > MAX_DISTANCE)
		return;
	home.binding = g_memdup2(&binding, sizeof(binding));
	g_ptr_array_add(variables->owner, home.binding);
	if (lifetime->end != UINT64_MAX) {
		bind_range(variables, home.binding, lifetime->start, lifetime->end);
		return;
	}
	g_array_append_val(variables->homes, home);
	variables->has_homes |= binding.kind != BINDING_MEMORY;
}

static void bind_home(struct variables *variables, struct home *home)
{
	const struct routine *routine = variables->routine;
	struct var_binding *binding = home->binding;
	bool doubtful = !variables->tracked && variables->has_homes;
	int valid = HOME_ALWAYS;
	Dwarf_Addr base, start, end;

	/* Spilled scalars share stack slots, so their locations are as doubtful as registers. */
	if (doubtful && binding->kind == BINDING_MEMORY)
		valid = type_is_leaf(binding->type) ? NO_INDEX : HOME_ALWAYS;
	else if (doubtful && !routine->entry)
		valid = NO_INDEX;
	else if (doubtful)
		valid = home_holds_variable(variables->program, routine, &home->scope,
					    binding->reg);

	if (valid >= 0 && !home->is_parameter) {
		g_ptr_array_add(variables->at->pdata[valid], binding);
	} else if (valid != HOME_ALWAYS && binding->kind == BINDING_POINTER) {
		binding->kind = BINDING_HOME;
		valid = HOME_ALWAYS;
	}
	for (ptrdiff_t at = 0; valid == HOME_ALWAYS &&
			       (at = dwarf_ranges(&home->scope, at, &base, &start, &end)) > 0;)
		if (start < end)
			bind_range(variables, binding, start, end);
}

static int register_named(const Dwarf_Op *op)
{
	return op->atom >= DW_OP_reg0 && op->atom <= DW_OP_reg31 ? op->atom - DW_OP_reg0
								 : ANY_REGISTER;
}

/* Reads a register plus constants, and returns how many operations that took. */
static size_t read_address(const struct variables *variables, const Dwarf_Op *ops, size_t count,
			   struct var_binding *binding)
{
	uint64_t offset = ops->number;
	size_t used = 1;

	if (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31)
		binding->reg = ops->atom - DW_OP_breg0;
	else if (ops->atom == DW_OP_fbreg && variables->frame_base != ANY_REGISTER)
		binding->reg = variables->frame_base;
	else
		return 0;
	for (; used < count && ops[used].atom == DW_OP_plus_uconst; used++)
		offset += ops[used].number;
	if (used + 1 < count && ops[used].atom == DW_OP_constu &&
	    ops[used + 1].atom == DW_OP_minus) {
		offset -= ops[used].number;
		used += 2;
	}
	binding->offset = (int64_t)offset;
	return used;
}

static void bind_piece(struct variables *variables, const struct lifetime *lifetime,
		       struct type *type, const Dwarf_Op *ops, size_t count)
{
	struct var_binding binding = { .type = type, .kind = BINDING_MEMORY };
	size_t used = read_address(variables, ops, count, &binding);
	bool in_register = count == 1 && register_named(ops) >= 0;
	bool computed = used && used + 1 == count && ops[used].atom == DW_OP_stack_value;

	if (in_register)
		binding.reg = register_named(ops);
	if (used == count) {
		add_binding(variables, lifetime, binding);
	} else if (type->kind == TYPE_POINTER && (in_register || computed) && binding.reg >= 0) {
		binding.kind = BINDING_POINTER;
		binding.type = type_target(variables->program->types, type);
		binding.offset = (int64_t)(0 - (uint64_t)binding.offset);
		binding.derived = binding.offset != 0;
		add_binding(variables, lifetime, binding);
	} else if (type->kind == TYPE_SCALAR && in_register) {
		binding.kind = BINDING_INTEGER;
		add_binding(variables, lifetime, binding);
	}
}

static struct type *leaf_at(struct type *type, uint64_t offset, uint64_t size)
{
	struct type_place place = { .type = type, .offset = (int64_t)offset };

	return size <= 8 ? place_leaf(place, (int64_t)size) : NULL;
}

/* A small struct, such as an iterator, lives in registers piece by piece. */
static void bind_location(struct variables *variables, const struct lifetime *lifetime,
			  struct type *type, const Dwarf_Op *ops, size_t count)
{
	uint64_t offset = 0;
	size_t first = 0;

	for (size_t at = 0; at < count; at++) {
		struct type *leaf;

		if (ops[at].atom == DW_OP_bit_piece)
			return;
		if (ops[at].atom != DW_OP_piece)
			continue;
		leaf = at > first ? leaf_at(type, offset, ops[at].number) : NULL;
		if (leaf)
			bind_piece(variables, lifetime, leaf, ops + first, at - first);
		offset += ops[at].number;
		first = at + 1;
	}
	if (first || !count)
		return;
	if (type_is_record(type) && register_named(ops) >= 0)
		type = leaf_at(type, 0, type->size);
	if (type)
		bind_piece(variables, lifetime, type, ops, count);
}

static void read_variable(struct variables *variables, Dwarf_Die *scope, Dwarf_Die *variable)
{
	struct lifetime lifetime = { .scope = scope };
	Dwarf_Attribute location;
	struct type *type;
	Dwarf_Addr base;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(variable, DW_AT_location, &location))
		return;
	type = type_of(variables->program->types, variable);
	lifetime.is_parameter = dwarf_tag(variable) == DW_TAG_formal_parameter &&
				scope->addr == variables->routine->die.addr;
	for (ptrdiff_t at = 0; (at = dwarf_getlocations(&location, at, &base, &lifetime.start,
							&lifetime.end, &ops, &count)) > 0;) {
		variables->tracked |= lifetime.end != UINT64_MAX;
		bind_location(variables, &lifetime, type, ops, count);
	}
}

static bool is_floating(struct type *type)
{
	uint64_t encoding = die_number(&type->die, DW_AT_encoding, 0);

	return encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
}

/*
 * With no tracking, only the calling convention says where parameters start out. This stops at the
 * first whose register is not certain.
 */
static void bind_arrivals(struct variables *variables, Dwarf_Die *function)
{
	struct debug_program *program = variables->program;
	uint64_t entry = variables->routine->entry;
	struct lifetime lifetime = { function, true, entry, entry };
	size_t used = 0;

	DIE_FOR_EACH_CHILD(child, function) {
		struct type *type;

		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;
		/* A record may be returned through a hidden first parameter. */
		if (type_is_record(type_of(program->types, function)))
			return;
		type = type_of(program->types, &child);
		/* One with no location may have been dropped, moving the rest up. */
		if (!type_is_leaf(type) || type->size > 8 ||
		    !dwarf_hasattr(&child, DW_AT_location) ||
		    used == G_N_ELEMENTS(program->lifter->arguments))
			return;
		if (!is_floating(type)) {
			Dwarf_Op location = { .atom = DW_OP_reg0 +
						      program->lifter->arguments[used++] };

			bind_location(variables, &lifetime, type, &location, 1);
		}
	}
}

static void read_scope(struct variables *variables, Dwarf_Die *scope, int depth)
{
	DIE_FOR_EACH_CHILD(child, scope) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			read_variable(variables, scope, &child);
		else if (depth && (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine))
			read_scope(variables, &child, depth - 1);
	}
}

static int read_frame_base(Dwarf_Die *function)
{
	Dwarf_Op *op = die_lone_operation(function, DW_AT_frame_base);

	if (!op)
		return ANY_REGISTER;
	return op->atom == DW_OP_call_frame_cfa ? NO_REGISTER : register_named(op);
}

GPtrArray *variables_read(struct debug_program *program, const struct routine *routine,
			  GPtrArray *owner)
{
	GPtrArray *at = g_ptr_array_new_full(routine->op_count, (GDestroyNotify)g_ptr_array_unref);
	g_autoptr(GArray) homes = g_array_new(false, false, sizeof(struct home));
	struct variables variables = { program, routine, owner, at, .homes = homes };
	Dwarf_Die function = routine->die;

	for (int i = 0; i < routine->op_count; i++)
		g_ptr_array_add(at, g_ptr_array_new());
	variables.frame_base = read_frame_base(&function);
	read_scope(&variables, &function, MAX_NESTING);
	STRUCTS_FOR_EACH(struct home, home, i, homes)
		bind_home(&variables, home);
	if (!variables.tracked && routine->entry)
		bind_arrivals(&variables, &function);
	return at;
}
