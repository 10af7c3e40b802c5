#include "inspect/go_frames.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

#define FLAG_OUTERMOST 1
#define FLAG_CHANGES_STACK 2

struct go_header {
	uint32_t magic;
	uint16_t padding;
	uint8_t instruction_size;
	uint8_t pointer_size;
	uint64_t function_count;
	uint64_t file_count;
	uint64_t text;
	uint64_t names, units, files, values, functions; /* offsets from the header */
};

struct go_entry {
	uint32_t start; /* from `text` */
	uint32_t function; /* from `functions` */
};

/* Where the members that matter lie in a function's record. */
#define FUNCTION_DEPTHS 16
#define FUNCTION_FLAGS(magic) ((magic) == MAGIC_1_18 ? 37 : 41)

static struct wire skip(struct wire wire, uint64_t bytes)
{
	wire_bytes(&wire, bytes);
	return wire;
}

static bool read_at(struct wire wire, uint64_t offset, void *out, size_t size)
{
	wire_bytes(&wire, offset);
	return wire_copy(&wire, out, size);
}

/* `depth` is how far the stack pointer has moved since the function was entered. */
static struct unwind_rule rule_at_depth(enum unwind_machine machine, int32_t depth)
{
	struct unwind_rule rule = {
		.kind = UNWIND_FRAME,
		.cfa_register = unwind_sp_number(machine),
		.return_place = UNWIND_AT_CFA,
		.kept_place = { UNWIND_LOST, UNWIND_LOST },
	};

	if (depth < 0 || depth > INT32_MAX - 8)
		return (struct unwind_rule){ .kind = UNWIND_OPAQUE };
	rule.cfa_offset = machine == UNWIND_X86_64 ? depth + 8 : depth;
	rule.return_offset = machine == UNWIND_X86_64 ? -8 : -depth;
	if (!rule.cfa_offset) {
		rule.return_place = UNWIND_IN_REGISTER;
		rule.return_offset = UNWIND_ARM_LR;
	}
	return rule;
}

/* Pairs of a change in depth and the length of code that it holds for. */
static void add_depths(struct unwind_builder *builder, enum unwind_machine machine,
		       struct wire pairs, uint64_t address, uint64_t end)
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
		address += (uint64_t)length * (machine == UNWIND_ARM64 ? 4 : 1);
	}
	unwind_builder_rule(builder, address, &(struct unwind_rule){ .kind = UNWIND_NONE });
}

static struct wire find_table(const struct elf_file *file)
{
	GElf_Shdr section;

	if (elf_file_section(file, ".gopclntab", &section) ||
	    elf_file_section(file, ".data.rel.ro.gopclntab", &section))
		return elf_file_section_bytes(file, &section);
	return wire_over(NULL, 0);
}

bool go_frames_read(struct unwind_builder *builder, const struct elf_file *file,
		    enum unwind_machine machine)
{
	struct wire table = find_table(file);
	struct go_header header;

	if (!read_at(table, 0, &header, sizeof(header)) ||
	    (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) || !header.text)
		return false;

	struct wire functions = skip(table, header.functions);

	for (uint64_t i = 0; i < header.function_count; i++) {
		struct go_entry entry[2]; /* the next one's start is this one's end */
		uint32_t depths;
		uint8_t flags;

		if (!read_at(functions, i * sizeof(*entry), entry, sizeof(entry)))
			break;

		struct wire function = skip(functions, entry->function);
		uint64_t start = header.text + entry[0].start;
		uint64_t end = header.text + entry[1].start;

		/* C code that Go's linker took in has no depths, but may have DWARF. */
		if (!read_at(function, FUNCTION_DEPTHS, &depths, sizeof(depths)) || !depths ||
		    !read_at(function, FUNCTION_FLAGS(header.magic), &flags, sizeof(flags)) ||
		    !unwind_builder_function(builder, start, end - start))
			continue;
		if (flags & (FLAG_OUTERMOST | FLAG_CHANGES_STACK)) {
			struct unwind_rule rule = {
				.kind = flags & FLAG_OUTERMOST ? UNWIND_OUTERMOST : UNWIND_OPAQUE,
			};

			unwind_builder_rule(builder, start, &rule);
		} else {
			add_depths(builder, machine, skip(skip(table, header.values), depths),
				   start, end);
		}
	}
	return true;
}
