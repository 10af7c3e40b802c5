#include "tables/type_layout.h"

#include <string.h>

#include "common/wire.h"

#define MAX_SIZE (1ULL << 46)
#define MAX_ALIGNMENT (1U << 30)

void type_layout_put(GByteArray *reply, const struct layout_member *member)
{
	const uint64_t numbers[] = { member->offset,	member->size,	   member->depth,
				     member->alignment, member->first_bit, member->bit_count,
				     member->flags };

	wire_put_string(reply, member->name);
	wire_put_string(reply, member->declaration);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		wire_put_varint(reply, numbers[i]);
}

static bool read_member(struct wire *wire, GArray *members)
{
	const struct layout_member *last =
		members->len ? &g_array_index(members, struct layout_member, members->len - 1)
			     : NULL;
	struct layout_member member;

	member.name = wire_string(wire);
	member.declaration = wire_string(wire);
	member.offset = wire_up_to(wire, last ? MAX_SIZE : 0);
	member.size = wire_up_to(wire, MAX_SIZE);
	member.depth = wire_up_to(wire, last ? MIN(last->depth + 1, LAYOUT_MAX_DEPTH) : 0);
	member.alignment = wire_up_to(wire, MAX_ALIGNMENT);
	member.first_bit = wire_up_to(wire, 7);
	member.bit_count = wire_up_to(wire, 128);
	member.flags = wire_up_to(wire, UINT8_MAX);
	if (wire->failed || !member.alignment || (last && !member.depth))
		return false;
	g_array_append_val(members, member);
	return members->len <= LAYOUT_MAX_MEMBERS;
}

struct type_layout *type_layout_parse(GByteArray *reply)
{
	AUTO(type_layout) *layout = g_new0(struct type_layout, 1);
	GArray *members = g_array_new(false, false, sizeof(struct layout_member));
	struct wire wire = wire_over(reply->data, reply->len);
	bool sound;

	layout->reply = reply;
	layout->fingerprint = wire_varint(&wire);
	do
		sound = read_member(&wire, members);
	while (sound && wire_more(&wire));
	layout->count = members->len;
	layout->members = (struct layout_member *)g_array_free(members, false);
	return sound ? g_steal_pointer(&layout) : NULL;
}

void type_layout_destroy(struct type_layout *layout)
{
	g_byte_array_unref(layout->reply);
	g_free(layout->members);
	g_free(layout);
}

const char *type_name_bare(const char *name)
{
	static const char *const keywords[] = { "struct ", "class ", "union " };

	for (size_t i = 0; i < G_N_ELEMENTS(keywords); i++)
		if (g_str_has_prefix(name, keywords[i]))
			return name + strlen(keywords[i]);
	return name;
}
