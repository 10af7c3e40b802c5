#include "inspect/types/layout.h"

#include <dwarf.h>

#include "inspect/types/spelling.h"
#include "tables/type_layout.h"

struct lister {
	struct program *program;
	GByteArray *reply;
	size_t room; /* for members below the first level, which is always listed */
};

struct type *layout_find(struct program *program, const char *name, uint64_t fingerprint)
{
	const GArray *dies = catalog_find_types(program->catalog, type_name_bare(name));
	bool has_keyword = type_name_bare(name) != name;

	for (guint i = 0; dies && i < dies->len; i++) {
		Dwarf_Die die = g_array_index(dies, Dwarf_Die, i);
		struct type *type = type_from(program->types, &die);

		if (type_is_record(type) && (!has_keyword || die_is_record(&die)) &&
		    (!fingerprint || type->fingerprint == fingerprint))
			return type;
	}
	return NULL;
}

static const struct type *innermost_element(const struct type *type)
{
	return type->kind == TYPE_ARRAY ? innermost_element(type->element) : type;
}

static uint32_t flags_of(const struct type *type)
{
	return (innermost_element(type)->kind == TYPE_UNION ? LAYOUT_UNION : 0) |
	       (type->kind == TYPE_ARRAY ? LAYOUT_ARRAY : 0) |
	       (type->has_virtual_base ? LAYOUT_VIRTUAL_BASE : 0);
}

static void put_member(struct lister *lister, const struct member *member, bool last,
		       uint64_t start, uint32_t depth)
{
	Dwarf_Die die = member->die, declared;
	const char *name = member->name ? member->name : "";
	g_autofree char *declaration = spell_declaration(
		lister->program->catalog,
		die_reference(&die, DW_AT_type, &declared) ? &declared : NULL, name);
	bool fixed = member->is_base || dwarf_hasattr(&die, DW_AT_artificial) ||
		     (last && member->type->open_ended);

	type_layout_put(lister->reply, &(struct layout_member){
					       .name = name,
					       .declaration = declaration,
					       .offset = start + member->offset,
					       .size = member->size,
					       .depth = depth,
					       .alignment = member->alignment,
					       .first_bit = member->first_bit,
					       .bit_count = member->bit_count,
					       .flags = flags_of(member->type) |
							(member->is_base ? LAYOUT_BASE : 0) |
							(fixed ? LAYOUT_FIXED : 0),
				       });
}

static void put_members(struct lister *lister, const struct type *record, uint64_t start,
			uint32_t depth)
{
	for (size_t i = 0; i < record->member_count; i++) {
		const struct member *member = &record->members[i];
		const struct type *inner = innermost_element(member->type);

		put_member(lister, member, i + 1 == record->member_count, start, depth);
		if (depth < LAYOUT_MAX_DEPTH && inner->member_count <= lister->room) {
			lister->room -= inner->member_count;
			put_members(lister, inner, start + member->offset, depth + 1);
		}
	}
}

void layout_write(struct program *program, const struct type *type, GByteArray *reply)
{
	struct lister lister = { program, reply, LAYOUT_MAX_MEMBERS / 2 };

	wire_put_varint(reply, type->fingerprint);
	type_layout_put(reply, &(struct layout_member){ .name = "",
							.declaration = type->name,
							.size = type->size,
							.alignment = type->alignment,
							.flags = flags_of(type) });
	put_members(&lister, type, 0, 1);
}
