#include "inspect/symbols/go_table.h"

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
#define FUNCTION_NAME 4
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

bool go_table_open(struct go_table *table, const struct elf_file *file)
{
	struct go_header header;
	GElf_Shdr section;
	struct wire bytes;

	if (!elf_file_section(file, ".gopclntab", &section) &&
	    !elf_file_section(file, ".data.rel.ro.gopclntab", &section))
		return false;
	bytes = elf_file_section_bytes(file, &section);
	if (!read_at(bytes, 0, &header, sizeof(header)) ||
	    (header.magic != MAGIC_1_18 && header.magic != MAGIC_1_20) ||
	    header.pointer_size != sizeof(uint64_t) || !header.text)
		return false;
	*table = (struct go_table){ .count = header.function_count,
				    .text = header.text,
				    .flags_offset = FUNCTION_FLAGS(header.magic),
				    .names = skip(bytes, header.names),
				    .values = skip(bytes, header.values),
				    .functions = skip(bytes, header.functions) };
	return true;
}

bool go_table_get(const struct go_table *table, uint64_t index, struct go_function *function)
{
	struct go_entry entry[2]; /* the next one's start is this one's end */
	uint32_t name_offset, depths;
	struct wire record, name;
	uint8_t flags;

	if (index >= table->count ||
	    !read_at(table->functions, index * sizeof(*entry), entry, sizeof(entry)))
		return false;
	record = skip(table->functions, entry->function);
	if (!read_at(record, FUNCTION_NAME, &name_offset, sizeof(name_offset)) ||
	    !read_at(record, FUNCTION_DEPTHS, &depths, sizeof(depths)) ||
	    !read_at(record, table->flags_offset, &flags, sizeof(flags)))
		return false;
	name = skip(table->names, name_offset);
	*function = (struct go_function){
		.start = table->text + entry[0].start,
		.end = table->text + entry[1].start,
		.name = wire_string(&name),
		.depths = depths ? skip(table->values, depths) : wire_over(NULL, 0),
		.outermost = flags & FLAG_OUTERMOST,
		.changes_stack = flags & FLAG_CHANGES_STACK,
	};
	return true;
}
