#include "inspect/unwind/go_frames.h"

#include "inspect/symbols/go_table.h"

/* `depth` is how far the stack pointer has moved since the function was entered. */
static struct unwind_rule rule_at_depth(enum machine machine, int32_t depth)
{
	struct unwind_rule rule = {
		.kind = UNWIND_FRAME,
		.cfa_register = unwind_sp_number(machine),
		.return_place = UNWIND_AT_CFA,
		.kept_place = { UNWIND_LOST, UNWIND_LOST },
	};

	if (depth < 0 || depth > INT32_MAX - 8)
		return (struct unwind_rule){ .kind = UNWIND_OPAQUE };
	rule.cfa_offset = machine == MACHINE_X86_64 ? depth + 8 : depth;
	rule.return_offset = machine == MACHINE_X86_64 ? -8 : -depth;
	if (!rule.cfa_offset) {
		rule.return_place = UNWIND_IN_REGISTER;
		rule.return_offset = UNWIND_ARM_LR;
	}
	return rule;
}

/* Pairs of a change in depth and the length of code that it holds for. */
static void add_depths(struct unwind_builder *builder, enum machine machine, struct wire pairs,
		       uint64_t address, uint64_t end)
{
	uint32_t depth = -1;

	while (address < end) {
		int64_t change = wire_signed(&pairs);
		uint32_t length = wire_varint(&pairs);

		if (!change || !length)
			break;
		depth += change;

		struct unwind_rule rule = rule_at_depth(machine, depth);

		unwind_builder_rule(builder, address, &rule);
		address += (uint64_t)length * (machine == MACHINE_ARM64 ? 4 : 1);
	}
	unwind_builder_rule(builder, address, &(struct unwind_rule){ .kind = UNWIND_NONE });
}

bool go_frames_read(struct unwind_builder *builder, const struct elf_file *file,
		    enum machine machine)
{
	struct go_function function;
	struct go_table table;

	if (!go_table_open(&table, file))
		return false;
	for (uint64_t i = 0; go_table_get(&table, i, &function); i++) {
		/* C code has no depths, but may have DWARF. */
		if (!wire_more(&function.depths) ||
		    !unwind_builder_function(builder, function.start,
					     function.end - function.start))
			continue;
		if (function.outermost || function.changes_stack) {
			struct unwind_rule rule = {
				.kind = function.outermost ? UNWIND_OUTERMOST : UNWIND_OPAQUE,
			};

			unwind_builder_rule(builder, function.start, &rule);
		} else {
			add_depths(builder, machine, function.depths, function.start, function.end);
		}
	}
	return true;
}
