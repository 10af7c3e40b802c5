#include "ipc/offset_list.h"

#include "common/containers.h"
#include "ipc/packet.h"

#define LONGEST_VARINT 10

static int compare_offsets(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return COMPARE(a, b);
}

void offset_list_sort(GArray *offsets)
{
	size_t kept = 0;

	g_array_sort(offsets, compare_offsets);
	for (size_t i = 0; i < offsets->len; i++) {
		uint64_t offset = g_array_index(offsets, uint64_t, i);

		if (!kept || offset != g_array_index(offsets, uint64_t, kept - 1))
			g_array_index(offsets, uint64_t, kept++) = offset;
	}
	g_array_set_size(offsets, kept);
}

static bool is_below(const void *offsets, size_t index, uint64_t offset)
{
	return ((const uint64_t *)offsets)[index] < offset;
}

size_t offset_list_search(const GArray *offsets, uint64_t offset)
{
	return search_sorted(offsets->data, offsets->len, offset, is_below);
}

size_t offset_list_write(GByteArray *out, const uint64_t *offsets, size_t count)
{
	size_t done = 0;

	for (; done < count && out->len + LONGEST_VARINT <= PACKET_MAX_SIZE; done++)
		wire_put_varint(out, offsets[done] - (done ? offsets[done - 1] : 0));
	return done;
}

GArray *offset_list_read(struct wire *wire)
{
	GArray *offsets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	uint64_t offset = 0;

	while (wire_more(wire)) {
		offset += wire_varint(wire);
		g_array_append_val(offsets, offset);
	}
	return offsets;
}
