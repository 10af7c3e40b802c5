/*
 * A table is its origin and then blocks of up to BLOCK_ENTRIES functions. Each block holds, in
 * varints: the number of functions, a gap and a size for each, the size of its names, and their
 * size once deflated, which then follow. The reply is kept as it came and read in place.
 */
#include "tables/symbol_table.h"

#include <string.h>
#include <zlib.h>

#include "common/containers.h"
#include "common/wire.h"

#define BLOCK_ENTRIES 64
#define BLOCK_MAX_TEXT (BLOCK_ENTRIES * 2 * SYMBOL_MAX_NAME)

struct block {
	uint64_t base; /* the end of the function before */
	size_t position;
};

struct symbol_table {
	enum symbol_origin origin;
	uint8_t *bytes;
	size_t size;
	GArray *blocks;
};

struct symbol_writer {
	GByteArray *blocks;
	GByteArray *extents;
	GByteArray *names;
	unsigned int count;
	uint64_t end;
	z_stream deflater;
};

/* Moves `entry` on to the next function. */
static void read_extent(struct wire *wire, struct symbol_entry *entry)
{
	uint64_t gap = wire_varint(wire);
	uint64_t end;

	if (__builtin_add_overflow(entry->offset + entry->size, gap, &entry->offset))
		wire->failed = true;
	entry->size = wire_varint(wire);
	if (!entry->size || __builtin_add_overflow(entry->offset, entry->size, &end))
		wire->failed = true;
}

static bool index_blocks(struct symbol_table *table, struct wire wire)
{
	struct symbol_entry entry = { 0 };

	while (wire_more(&wire)) {
		struct block block = { entry.offset + entry.size, table->size - wire.left };
		uint64_t count = wire_varint(&wire);

		if (!count || count > BLOCK_ENTRIES)
			return false;
		for (uint64_t i = 0; i < count; i++)
			read_extent(&wire, &entry);
		if (wire_varint(&wire) > BLOCK_MAX_TEXT)
			return false;
		wire_bytes(&wire, wire_varint(&wire));
		if (count < BLOCK_ENTRIES && wire.left)
			return false;
		g_array_append_val(table->blocks, block);
	}
	return !wire.failed;
}

struct symbol_table *symbol_table_parse(GByteArray *reply)
{
	struct symbol_table *table = g_new0(struct symbol_table, 1);
	struct wire wire;
	uint64_t origin;

	table->size = reply->len;
	table->bytes = g_realloc(g_byte_array_free(reply, false), table->size);
	table->blocks = g_array_new(false, false, sizeof(struct block));
	wire = wire_over(table->bytes, table->size);
	origin = wire_varint(&wire);
	if (origin > SYMBOLS_DEBUG_FILE || !index_blocks(table, wire)) {
		symbol_table_destroy(table);
		return NULL;
	}
	table->origin = origin;
	return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
	if (!table)
		return;
	g_array_unref(table->blocks);
	g_free(table->bytes);
	g_free(table);
}

enum symbol_origin symbol_table_origin(const struct symbol_table *table)
{
	return table->origin;
}

size_t symbol_table_bytes(const struct symbol_table *table)
{
	return sizeof(*table) + table->size + table->blocks->len * sizeof(struct block);
}

/* Returns the block's bytes, and sets `entry` to read on from. */
static struct wire open_block(const struct symbol_table *table, size_t index,
			      struct symbol_entry *entry)
{
	const struct block *block = &g_array_index(table->blocks, struct block, index);

	*entry = (struct symbol_entry){ .offset = block->base };
	return wire_over(table->bytes + block->position, table->size - block->position);
}

static bool starts_by(const void *blocks, size_t index, uint64_t offset)
{
	return ((const struct block *)blocks)[index].base <= offset;
}

int64_t symbol_table_find(const struct symbol_table *table, uint64_t offset)
{
	size_t block = search_sorted(table->blocks->data, table->blocks->len, offset, starts_by);
	struct symbol_entry entry;
	struct wire wire;

	if (!block)
		return -1;
	wire = open_block(table, --block, &entry);
	for (uint64_t i = 0, count = wire_varint(&wire); i < count && entry.offset <= offset; i++) {
		read_extent(&wire, &entry);
		if (offset - entry.offset < entry.size)
			return (int64_t)(block * BLOCK_ENTRIES + i);
	}
	return -1;
}

static bool read_names(struct wire *wire, uint64_t skipped, struct symbol_entry *entry)
{
	uLongf size = wire_varint(wire);
	size_t packed_size = wire_varint(wire);
	g_autofree uint8_t *text = g_malloc(size + 1);
	const char *name, *linkage_name;
	struct wire names;

	if (uncompress(text, &size, wire_bytes(wire, packed_size), packed_size) != Z_OK)
		return false;
	names = wire_over(text, size);
	for (uint64_t i = 0; i < 2 * skipped; i++)
		wire_string(&names);
	name = wire_string(&names);
	linkage_name = wire_string(&names);
	if (names.failed || !*name || strlen(name) >= SYMBOL_MAX_NAME ||
	    strlen(linkage_name) >= SYMBOL_MAX_NAME)
		return false;
	entry->name = g_strdup(name);
	entry->linkage_name = *linkage_name ? g_strdup(linkage_name) : NULL;
	return true;
}

bool symbol_table_get(const struct symbol_table *table, int64_t index, struct symbol_entry *entry)
{
	uint64_t wanted = (uint64_t)index % BLOCK_ENTRIES;
	struct symbol_entry current;
	struct wire wire;
	uint64_t count;

	*entry = (struct symbol_entry){ 0 };
	if (index < 0 || index / BLOCK_ENTRIES >= table->blocks->len)
		return false;
	wire = open_block(table, index / BLOCK_ENTRIES, &current);
	count = wire_varint(&wire);
	for (uint64_t i = 0; i < count; i++) {
		read_extent(&wire, &current);
		if (i == wanted)
			*entry = current;
	}
	return wanted < count && read_names(&wire, wanted, entry);
}

struct symbol_writer *symbol_writer_create(void)
{
	struct symbol_writer *writer = g_new0(struct symbol_writer, 1);

	writer->blocks = g_byte_array_new();
	writer->extents = g_byte_array_new();
	writer->names = g_byte_array_new();
	/* Small tables, since they are cleared for every block. */
	if (deflateInit2(&writer->deflater, Z_BEST_SPEED, Z_DEFLATED, 14, 6, Z_DEFAULT_STRATEGY))
		g_error("out of memory");
	return writer;
}

static void write_block(struct symbol_writer *writer)
{
	z_stream *deflater = &writer->deflater;
	size_t room = deflateBound(deflater, writer->names->len);
	g_autofree uint8_t *packed = g_malloc(room);

	deflater->next_in = writer->names->data;
	deflater->avail_in = writer->names->len;
	deflater->next_out = packed;
	deflater->avail_out = room;
	deflate(deflater, Z_FINISH);
	wire_put_varint(writer->blocks, writer->count);
	wire_put_bytes(writer->blocks, writer->extents->data, writer->extents->len);
	wire_put_varint(writer->blocks, writer->names->len);
	wire_put_varint(writer->blocks, deflater->total_out);
	wire_put_bytes(writer->blocks, packed, deflater->total_out);
	deflateReset(deflater);
	g_byte_array_set_size(writer->extents, 0);
	g_byte_array_set_size(writer->names, 0);
	writer->count = 0;
}

static void put_name(GByteArray *names, const char *name)
{
	static const char ellipsis[] = "...";

	if (name && strlen(name) >= SYMBOL_MAX_NAME) {
		wire_put_bytes(names, name, SYMBOL_MAX_NAME - sizeof(ellipsis));
		name = ellipsis;
	}
	wire_put_string(names, name);
}

void symbol_writer_add(struct symbol_writer *writer, const struct symbol_entry *entry)
{
	g_assert(entry->offset >= writer->end && entry->size);
	wire_put_varint(writer->extents, entry->offset - writer->end);
	wire_put_varint(writer->extents, entry->size);
	writer->end = entry->offset + entry->size;
	put_name(writer->names, entry->name);
	put_name(writer->names, entry->linkage_name);
	if (++writer->count == BLOCK_ENTRIES)
		write_block(writer);
}

GByteArray *symbol_writer_finish(struct symbol_writer *writer, enum symbol_origin origin)
{
	GByteArray *reply = writer->blocks;

	if (writer->count)
		write_block(writer);
	g_byte_array_prepend(reply, &(uint8_t){ origin }, 1);
	deflateEnd(&writer->deflater);
	g_byte_array_unref(writer->extents);
	g_byte_array_unref(writer->names);
	g_free(writer);
	return reply;
}
