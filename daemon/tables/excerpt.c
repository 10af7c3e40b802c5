#include "tables/excerpt.h"

#include <sys/stat.h>
#include <zlib.h>

#include "common/containers.h"

#define MAGIC (0x78654d00 + EXCERPT_VERSION)
#define MAX_UNPACKED (256 << 20)

/* The functions follow it, and then the body. */
struct frame_head {
	uint32_t magic;
	uint32_t kind;
	uint32_t function_count;
	uint32_t functions_checksum;
	uint32_t body_size;
	uint32_t body_checksum;
};

static bool read_at(int fd, void *out, size_t size, uint64_t position)
{
	return !size || pread(fd, out, size, position) == (ssize_t)size;
}

static uint32_t checksum_of(const void *data, size_t size)
{
	return crc32_z(0, data, size);
}

static bool read_frame(struct excerpt *excerpt, uint64_t file_size)
{
	g_autoptr(GArray) functions = g_array_new(false, false, sizeof(struct extent));
	struct excerpt_record record;
	struct frame_head head;
	size_t listed;

	if (!read_at(excerpt->fd, &head, sizeof(head), excerpt->size) || head.magic != MAGIC ||
	    head.function_count > EXCERPT_MAX_FUNCTIONS)
		return false;
	g_array_set_size(functions, head.function_count);
	listed = functions->len * sizeof(struct extent);
	record = (struct excerpt_record){ head.kind, NULL, excerpt->size + sizeof(head) + listed,
					  head.body_size, head.body_checksum };
	if (record.position + record.size > file_size ||
	    !read_at(excerpt->fd, functions->data, listed, excerpt->size + sizeof(head)) ||
	    checksum_of(functions->data, listed) != head.functions_checksum)
		return false;
	record.functions = g_steal_pointer(&functions);
	g_array_append_val(excerpt->records, record);
	excerpt->size = record.position + record.size;
	return true;
}

static void record_clear(void *element)
{
	g_array_unref(((struct excerpt_record *)element)->functions);
}

struct excerpt *excerpt_open(int fd)
{
	struct excerpt *excerpt = g_new0(struct excerpt, 1);
	struct stat status;

	excerpt->fd = fd;
	excerpt->records = g_array_new(false, false, sizeof(struct excerpt_record));
	g_array_set_clear_func(excerpt->records, record_clear);
	if (fstat(fd, &status) == 0)
		while (read_frame(excerpt, status.st_size))
			continue;
	return excerpt;
}

void excerpt_destroy(struct excerpt *excerpt)
{
	fd_close(&excerpt->fd);
	g_array_unref(excerpt->records);
	g_free(excerpt);
}

const struct excerpt_record *excerpt_find(const struct excerpt *excerpt, enum excerpt_kind kind)
{
	const struct excerpt_record *last = NULL;

	if (excerpt)
		STRUCTS_FOR_EACH(const struct excerpt_record, record, i, excerpt->records)
			last = record->kind == kind ? record : last;
	return last;
}

GArray *excerpt_functions(const struct excerpt *excerpt, enum excerpt_kind kind)
{
	GArray *functions = g_array_new(false, false, sizeof(struct extent));

	if (!excerpt)
		return functions;
	STRUCTS_FOR_EACH(const struct excerpt_record, record, i, excerpt->records)
		if (record->kind == kind)
			g_array_append_vals(functions, record->functions->data,
					    record->functions->len);
	extents_sort(functions);
	return functions;
}

GByteArray *excerpt_body(const struct excerpt *excerpt, const struct excerpt_record *record)
{
	g_autoptr(GByteArray) body = g_byte_array_set_size(g_byte_array_new(), record->size);

	if (!read_at(excerpt->fd, body->data, body->len, record->position) ||
	    checksum_of(body->data, body->len) != record->checksum)
		return NULL;
	return g_steal_pointer(&body);
}

void excerpt_frame(GByteArray *out, enum excerpt_kind kind, const GArray *functions,
		   const GByteArray *body)
{
	struct frame_head head = { .magic = MAGIC, .kind = kind };
	size_t listed = functions ? functions->len * sizeof(struct extent) : 0;

	if (functions) {
		head.function_count = functions->len;
		head.functions_checksum = checksum_of(functions->data, listed);
	}
	if (body) {
		head.body_size = body->len;
		head.body_checksum = checksum_of(body->data, body->len);
	}
	wire_put_bytes(out, &head, sizeof(head));
	if (functions)
		wire_put_bytes(out, functions->data, listed);
	if (body)
		wire_put_bytes(out, body->data, body->len);
}

GByteArray *excerpt_pack(const GByteArray *plain)
{
	GByteArray *packed = g_byte_array_new();
	uLongf size = compressBound(plain->len);
	guint start;

	wire_put_varint(packed, plain->len);
	start = packed->len;
	g_byte_array_set_size(packed, start + size);
	if (compress2(packed->data + start, &size, plain->data, plain->len, 3) != Z_OK)
		g_error("out of memory");
	return g_byte_array_set_size(packed, start + size);
}

GByteArray *excerpt_unpack(const struct excerpt *excerpt, const struct excerpt_record *record)
{
	g_autoptr(GByteArray) packed = excerpt_body(excerpt, record);
	struct wire wire = packed ? wire_over(packed->data, packed->len) : wire_over(NULL, 0);
	uLongf size = wire_up_to(&wire, MAX_UNPACKED);
	GByteArray *plain = g_byte_array_set_size(g_byte_array_new(), size);
	bool whole = size && uncompress(plain->data, &size, wire.at, wire.left) == Z_OK;

	return g_byte_array_set_size(plain, whole ? size : 0);
}

void excerpt_put_offsets(GByteArray *out, const GArray *offsets)
{
	wire_put_varint(out, offsets->len);
	STRUCTS_FOR_EACH(const uint64_t, offset, i, offsets)
		wire_put_varint(out, *offset - (i ? offset[-1] : 0));
}

GArray *excerpt_read_offsets(struct wire *wire)
{
	GArray *offsets = g_array_new(false, false, sizeof(uint64_t));
	uint64_t offset = 0;

	for (size_t left = wire_up_to(wire, wire->left); left && !wire->failed; left--) {
		offset += wire_varint(wire);
		g_array_append_val(offsets, offset);
	}
	return offsets;
}

static int compare_extents(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return COMPARE(a->offset, b->offset) ?: COMPARE(a->size, b->size);
}

void extents_sort(GArray *extents)
{
	g_array_sort(extents, compare_extents);
}

static bool starts_by(const void *extents, size_t index, uint64_t offset)
{
	return ((const struct extent *)extents)[index].offset <= offset;
}

int64_t extents_find(const GArray *extents, struct extent part)
{
	size_t after = search_sorted(extents->data, extents->len, part.offset, starts_by);
	const struct extent *extent =
		after ? &g_array_index(extents, struct extent, after - 1) : NULL;

	if (!extent || part.size > extent->size ||
	    part.offset - extent->offset > extent->size - part.size)
		return -1;
	return (int64_t)after - 1;
}

bool extents_hold_any(const GArray *extents, const GArray *offsets)
{
	STRUCTS_FOR_EACH(const uint64_t, offset, i, offsets)
		if (extents_find(extents, (struct extent){ *offset, 1 }) >= 0)
			return true;
	return false;
}
