#include "inspect/types/variables.h"

#include <dwarf.h>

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

static bool is_floating(struct type *type)
{
	uint64_t encoding = die_number(&type->die, DW_AT_encoding, 0);

	return encoding == DW_ATE_float || encoding == DW_ATE_complex_float;
}

/* The register in which a parameter of the routine arrives; NO_REGISTER if that is not certain. */
static int home_on_entry(struct debug_program *program, const struct routine *routine,
			 Dwarf_Die *parameter)
{
	Dwarf_Die function = routine->die;
	size_t used = 0;

	/* A record may be returned through a hidden first parameter. */
	if (type_is_record(type_of(program->types, &function)))
		return NO_REGISTER;
	DIE_FOR_EACH_CHILD(child, &function) {
		struct type *type;

		if (dwarf_tag(&child) != DW_TAG_formal_parameter)
			continue;
		type = type_of(program->types, &child);
		/* One with no location may have been dropped, moving the rest up. */
		if (!type_is_leaf(type) || type->size > 8 ||
		    !dwarf_hasattr(&child, DW_AT_location) ||
		    used == G_N_ELEMENTS(program->lifter->arguments))
			break;
		if (child.addr == parameter->addr)
			return is_floating(type) ? NO_REGISTER : program->lifter->arguments[used];
		used += !is_floating(type);
	}
	return NO_REGISTER;
}

struct variables {
	struct debug_program *program;
	const struct routine *routine;
	GPtrArray *bindings;
	GPtrArray **at;
	int frame_base; /* a register; NO_REGISTER for the frame's own address */
	bool has_frame_base;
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
		if (variables->at[at]->len < MAX_AT_ONCE)
			g_ptr_array_add(variables->at[at], binding);
}

static void add_binding(struct variables *variables, const struct lifetime *lifetime,
			struct var_binding binding)
{
	struct home home = { NULL, *lifetime->scope, lifetime->is_parameter };

	if (binding.reg >= variables->program->lifter->register_count ||
	    binding.offset < -MAX_DISTANCE || binding.offset > MAX_DISTANCE)
		return;
	home.binding = g_memdup2(&binding, sizeof(binding));
	g_ptr_array_add(variables->bindings, home.binding);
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
		g_ptr_array_add(variables->at[valid], binding);
	} else if (valid != HOME_ALWAYS && binding->kind == BINDING_POINTER) {
		binding->kind = BINDING_HOME;
		valid = HOME_ALWAYS;
	}
	for (ptrdiff_t at = 0; valid == HOME_ALWAYS &&
			       (at = dwarf_ranges(&home->scope, at, &base, &start, &end)) > 0;)
		if (start < end)
			bind_range(variables, binding, start, end);
}

static bool read_register(const Dwarf_Op *op, int *reg)
{
	if (op->atom < DW_OP_reg0 || op->atom > DW_OP_reg31)
		return false;
	*reg = op->atom - DW_OP_reg0;
	return true;
}

/* Reads a register plus constants, and returns how many operations that took. */
static size_t read_address(const struct variables *variables, const Dwarf_Op *ops, size_t count,
			   struct var_binding *binding)
{
	uint64_t offset = ops->number;
	size_t used = 1;

	if (ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31) {
		binding->reg = ops->atom - DW_OP_breg0;
	} else if (ops->atom == DW_OP_fbreg && variables->has_frame_base) {
		binding->reg = variables->frame_base;
	} else {
		return 0;
	}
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
	bool in_register = count == 1 && read_register(ops, &binding.reg);
	bool computed = used && used + 1 == count && ops[used].atom == DW_OP_stack_value;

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
	struct field_path path;

	if (size > 8 || offset >= (uint64_t)type->size ||
	    place_find_field(place, &(struct access){ .size = (int64_t)size }, &path) !=
		    TYPING_TYPED)
		return NULL;
	return path.whole ? path.leaf : NULL;
}

/* A small struct, such as an iterator, lives in registers piece by piece. */
static void bind_location(struct variables *variables, const struct lifetime *lifetime,
			  struct type *type, const Dwarf_Op *ops, size_t count)
{
	uint64_t offset = 0;
	size_t first = 0;
	int reg;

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
	if (type_is_record(type) && read_register(ops, &reg))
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

/* With no tracking, only the calling convention says where parameters start out. */
static void bind_arrivals(struct variables *variables, Dwarf_Die *function)
{
	const struct routine *routine = variables->routine;
	struct lifetime lifetime = { function, true, routine->entry, routine->entry };

	DIE_FOR_EACH_CHILD(child, function) {
		int reg = dwarf_tag(&child) == DW_TAG_formal_parameter
				  ? home_on_entry(variables->program, routine, &child)
				  : NO_REGISTER;

		if (reg != NO_REGISTER)
			bind_location(variables, &lifetime,
				      type_of(variables->program->types, &child),
				      &(Dwarf_Op){ .atom = DW_OP_reg0 + reg }, 1);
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

static void read_frame_base(struct variables *variables, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;
	int reg;

	if (!dwarf_attr(function, DW_AT_frame_base, &attribute) ||
	    dwarf_getlocation(&attribute, &ops, &count) || count != 1)
		return;
	if (ops->atom == DW_OP_call_frame_cfa)
		reg = NO_REGISTER;
	else if (!read_register(ops, &reg))
		return;
	variables->frame_base = reg;
	variables->has_frame_base = true;
}

struct variables *variables_create(struct debug_program *program, const struct routine *routine)
{
	struct variables *variables = g_new0(struct variables, 1);
	Dwarf_Die function = routine->die;

	variables->program = program;
	variables->routine = routine;
	variables->homes = g_array_new(false, false, sizeof(struct home));
	variables->bindings = g_ptr_array_new_with_free_func(g_free);
	variables->at = g_new(GPtrArray *, routine->op_count);
	for (int at = 0; at < routine->op_count; at++)
		variables->at[at] = g_ptr_array_new();
	read_frame_base(variables, &function);
	read_scope(variables, &function, MAX_NESTING);
	for (guint i = 0; i < variables->homes->len; i++)
		bind_home(variables, &g_array_index(variables->homes, struct home, i));
	if (!variables->tracked && routine->entry)
		bind_arrivals(variables, &function);
	return variables;
}

void variables_destroy(struct variables *variables)
{
	for (int at = 0; at < variables->routine->op_count; at++)
		g_ptr_array_unref(variables->at[at]);
	g_free(variables->at);
	g_array_unref(variables->homes);
	g_ptr_array_unref(variables->bindings);
	g_free(variables);
}

const GPtrArray *variables_at(const struct variables *variables, int at)
{
	return variables->at[at];
}
