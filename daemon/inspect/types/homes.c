#include "inspect/types/homes.h"

#include <dwarf.h>

static bool overwrites(const struct program *program, const struct op *op, int reg)
{
	uint32_t written = op->clobbers | (op->step ? register_bit(op->sum.base) : 0);

	if (op->control == CONTROL_CALL)
		written |= program->lifter->call_clobbers;
	return written & register_bit(reg);
}

int home_holds_variable(const struct program *program, const struct routine *routine,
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

int home_on_entry(struct program *program, const struct routine *routine, Dwarf_Die *parameter)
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
