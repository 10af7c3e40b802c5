#include "inspect/types/derived_types.h"

#include "common/containers.h"
#include "ipc/offset_list.h"
#include "tables/access_types.h"
#include "tables/type_layout.h"

/* The bytes behind a size. */
static struct wire read_sized(struct wire *wire)
{
	size_t size = wire_up_to(wire, wire->left);
	const void *bytes = wire_bytes(wire, size);

	return wire_over(bytes, wire->failed ? 0 : size);
}

static void take_answers(const GByteArray *body, const GArray *offsets, GBytes **answers)
{
	struct wire wire = wire_over(body->data, body->len);
	g_autoptr(GArray) known = excerpt_read_offsets(&wire);

	STRUCTS_FOR_EACH(const uint64_t, offset, i, known) {
		struct wire answer = read_sized(&wire);
		size_t index = offset_list_search(offsets, *offset);

		if (answer.left && index < offsets->len && !answers[index] &&
		    g_array_index(offsets, uint64_t, index) == *offset)
			answers[index] = g_bytes_new(answer.at, answer.left);
	}
}

void derived_types_write(const struct excerpt *derived, const GArray *offsets, GByteArray *reply)
{
	g_autoptr(GArray) functions = excerpt_functions(derived, EXCERPT_TYPES);
	g_autofree GBytes **answers = g_new0(GBytes *, offsets->len);

	STRUCTS_FOR_EACH(const struct excerpt_record, record, i, derived->records) {
		g_autoptr(GByteArray) body = NULL;

		if (record->kind != EXCERPT_TYPES || !extents_hold_any(record->functions, offsets))
			continue;
		body = excerpt_unpack(derived, record);
		take_answers(body, offsets, answers);
	}
	STRUCTS_FOR_EACH(const uint64_t, offset, i, offsets) {
		g_autoptr(GBytes) answer = answers[i];
		bool is_kept = extents_find(functions, (struct extent){ *offset, 1 }) >= 0;
		struct access_type none = { .outcome =
						    is_kept ? TYPING_UNDECODED : TYPING_NO_OBJECT };

		if (answer)
			wire_put_bytes(reply, g_bytes_get_data(answer, NULL),
				       g_bytes_get_size(answer));
		else
			access_types_put(reply, &none);
	}
}

static void take_layouts(const GByteArray *body, GPtrArray *layouts)
{
	struct wire wire = wire_over(body->data, body->len);

	while (wire_more(&wire)) {
		struct wire bytes = read_sized(&wire);
		struct type_layout *layout = type_layout_parse(
			g_byte_array_append(g_byte_array_new(), bytes.at, bytes.left));

		if (layout)
			g_ptr_array_add(layouts, layout);
	}
}

GPtrArray *derived_layouts(const struct excerpt *derived)
{
	GPtrArray *layouts = g_ptr_array_new_with_free_func((GDestroyNotify)type_layout_destroy);

	if (!derived)
		return layouts;
	STRUCTS_FOR_EACH(const struct excerpt_record, record, i, derived->records) {
		g_autoptr(GByteArray) body =
			record->kind == EXCERPT_LAYOUTS ? excerpt_unpack(derived, record) : NULL;

		if (body)
			take_layouts(body, layouts);
	}
	return layouts;
}
