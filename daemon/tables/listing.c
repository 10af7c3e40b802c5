#include "tables/listing.h"

#include "common/containers.h"

#define MAX_TEXT 200

struct listing *listing_create(enum machine machine, uint64_t address)
{
	struct listing *listing = g_new0(struct listing, 1);

	listing->machine = machine;
	listing->address = address;
	listing->strings = g_string_chunk_new(4096);
	return listing;
}

void listing_destroy(struct listing *listing)
{
	g_clear_pointer(&listing->lines, line_table_destroy);
	g_string_chunk_free(listing->strings);
	g_free(listing->instructions);
	g_free(listing);
}

uint32_t listing_size(const struct listing *listing)
{
	const struct instruction *last;

	if (!listing->count)
		return 0;
	last = &listing->instructions[listing->count - 1];
	return last->start + last->size;
}

void listing_add(struct listing *listing, const struct instruction *instruction)
{
	struct instruction copy = *instruction;

	copy.start = listing_size(listing);
	copy.text = g_string_chunk_insert_const(listing->strings, copy.text);
	copy.memory = g_string_chunk_insert_const(listing->strings, copy.memory ?: "");
	if (!(listing->count & (listing->count - 1)))
		listing->instructions = g_renew(struct instruction, listing->instructions,
						MAX(1, listing->count * 2));
	listing->instructions[listing->count++] = copy;
}

static bool starts_by(const void *instructions, size_t index, uint64_t byte)
{
	return ((const struct instruction *)instructions)[index].start <= byte;
}

int64_t listing_find(const struct listing *listing, int64_t byte)
{
	if (byte < 0 || byte >= listing_size(listing))
		return -1;
	return (int64_t)search_sorted(listing->instructions, listing->count, byte, starts_by) - 1;
}

int64_t listing_jump(const struct listing *listing, const struct instruction *instruction)
{
	const uint32_t direct = INSTRUCTION_JUMPS | INSTRUCTION_HAS_TARGET;

	if ((instruction->flags & direct) != direct)
		return -1;
	return listing_find(listing, instruction->target);
}

void listing_write(const struct listing *listing, GByteArray *out)
{
	wire_put_varint(out, listing->machine);
	wire_put_varint(out, listing->address);
	wire_put_varint(out, listing->count);
	for (size_t i = 0; i < listing->count; i++) {
		const struct instruction *instruction = &listing->instructions[i];

		wire_put_varint(out, instruction->size);
		wire_put_varint(out, instruction->flags);
		wire_put_signed(out, instruction->target);
		wire_put_string(out, instruction->text);
		wire_put_string(out, instruction->memory);
	}
}

/* The text is given to assemblers, so it must stay one line. */
static bool is_plain(const char *text)
{
	for (size_t i = 0; text[i]; i++)
		if (i == MAX_TEXT || !g_ascii_isprint(text[i]))
			return false;
	return true;
}

static bool read_instruction(struct listing *listing, struct wire *wire)
{
	uint64_t size = wire_varint(wire);
	struct instruction instruction = { .size = size };

	instruction.flags = wire_varint(wire);
	instruction.target = wire_signed(wire);
	instruction.text = wire_string(wire);
	instruction.memory = wire_string(wire);
	if (wire->failed || !size || size > LISTING_MAX_BYTES - listing_size(listing) ||
	    !is_plain(instruction.text) || !is_plain(instruction.memory))
		return false;
	listing_add(listing, &instruction);
	return true;
}

struct listing *listing_parse(const void *reply, size_t size)
{
	struct wire wire = wire_over(reply, size);
	uint64_t machine = wire_varint(&wire);
	AUTO(listing) *listing = listing_create(machine, wire_varint(&wire));

	for (uint64_t left = wire_varint(&wire); left; left--)
		if (!read_instruction(listing, &wire))
			return NULL;
	listing->lines = line_table_read(&wire);
	if (machine > MACHINE_ARM64 || !listing->lines || wire.left ||
	    line_table_count(listing->lines) != listing->count)
		return NULL;
	return g_steal_pointer(&listing);
}
