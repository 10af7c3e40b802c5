#include "inspect/types/type.h"

#include <dwarf.h>
#include <string.h>

#include "common/containers.h"
#include "inspect/types/spelling.h"

#define MAX_SIZE (1LL << 40)
#define MAX_DIMENSIONS 16

struct type_pool {
	struct catalog *catalog;
	GHashTable *by_die;
	GPtrArray *all;
	struct type *nothing;
};

static void type_destroy(void *data)
{
	struct type *type = data;

	g_free(type->name);
	g_free(type->members);
	g_free(type);
}

static struct type *type_create(struct type_pool *pool, char *name)
{
	struct type *type = g_new0(struct type, 1);

	type->name = name;
	type->alignment = 1;
	type->fingerprint = hash_mix(0, g_str_hash(name));
	g_ptr_array_add(pool->all, type);
	return type;
}

struct type_pool *type_pool_create(struct catalog *catalog)
{
	struct type_pool *pool = g_new0(struct type_pool, 1);

	pool->catalog = catalog;
	pool->by_die = id_table_create(NULL);
	pool->all = g_ptr_array_new_with_free_func(type_destroy);
	pool->nothing = type_create(pool, g_strdup("void"));
	return pool;
}

void type_pool_destroy(struct type_pool *pool)
{
	g_hash_table_unref(pool->by_die);
	g_ptr_array_unref(pool->all);
	g_free(pool);
}

static void make_array(struct type *type, struct type *element, uint64_t count)
{
	if (!element->size || count > (uint64_t)(MAX_SIZE / element->size))
		return;
	type->kind = TYPE_ARRAY;
	type->element = element;
	type->size = (int64_t)count * element->size;
	type->alignment = element->alignment;
	type->fingerprint = hash_mix(element->fingerprint, count);
	/* Older code declares an open array with one element. */
	type->open_ended = count <= 1;
	type->holds_array = true;
}

static void read_array(struct type_pool *pool, struct type *type)
{
	struct type *element = type_of(pool, &type->die);
	uint64_t count = 1;
	int dimensions = 0;

	/* Rows follow one another, so several dimensions are as good as one. */
	DIE_FOR_EACH_CHILD(subrange, &type->die)
		if (dimensions++ == MAX_DIMENSIONS ||
		    __builtin_mul_overflow(count, subrange_count(&subrange), &count))
			return;
	if (dimensions)
		make_array(type, element, count);
	if (dwarf_hasattr(&type->die, DW_AT_GNU_vector))
		type->alignment = MAX(type->size, 1);
}

/* False if the member has no fixed place in the record. */
static bool read_offset(Dwarf_Die *die, uint64_t *offset)
{
	Dwarf_Attribute location;
	Dwarf_Op *op;

	*offset = 0;
	if (!dwarf_attr(die, DW_AT_data_member_location, &location))
		return !dwarf_hasattr(die, DW_AT_declaration);
	if (!dwarf_formudata(&location, offset))
		return true;
	op = die_lone_operation(die, DW_AT_data_member_location);
	if (!op || op->atom != DW_OP_plus_uconst)
		return false;
	*offset = op->number;
	return true;
}

static uint64_t first_bit_of(Dwarf_Die *die, const struct member *member, uint64_t offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Sword from_top;

	if (!dwarf_attr(die, DW_AT_bit_offset, &attribute))
		return die_number(die, DW_AT_data_bit_offset, offset * 8);
	/* The older form counts down from the top of the unit, and below zero if it is packed. */
	if (dwarf_whatform(&attribute) != DW_FORM_sdata || dwarf_formsdata(&attribute, &from_top))
		from_top = (Dwarf_Sword)die_number(die, DW_AT_bit_offset, 0);
	return (offset + die_number(die, DW_AT_byte_size, member->type->size)) * 8 - from_top -
	       member->bit_count;
}

static bool read_member(struct type_pool *pool, Dwarf_Die *die, struct member *member)
{
	uint64_t offset, bit;

	if (!read_offset(die, &offset))
		return false;
	*member = (struct member){
		.name = dwarf_diename(die),
		.type = type_of(pool, die),
		.die = *die,
		.bit_count = MIN(die_number(die, DW_AT_bit_size, 0), 128),
		.is_base = dwarf_tag(die) == DW_TAG_inheritance,
	};
	bit = first_bit_of(die, member, offset);
	member->offset = (int64_t)(bit / 8);
	member->first_bit = bit % 8;
	member->size = member->bit_count ? (member->first_bit + member->bit_count + 7) / 8
					 : member->type->size;
	member->alignment = MAX(die_number(die, DW_AT_alignment, member->type->alignment), 1);
	return member->offset < MAX_SIZE;
}

static int compare_members(const void *a, const void *b)
{
	const struct member *left = a, *right = b;
	int64_t apart = (left->offset - right->offset) * 8 + left->first_bit - right->first_bit;

	return COMPARE(apart, 0);
}

/* Clang only declares a library's classes, so such a member is sized by the gap that it fills. */
static void measure_undefined(const struct type *record, struct member *member)
{
	bool last = member == &record->members[record->member_count - 1];
	int64_t end = last || record->kind == TYPE_UNION ? record->size : member[1].offset;

	member->size = MAX(end - member->offset, 0);
	while (member->alignment < 8 &&
	       (member->offset | member->size) % (member->alignment * 2) == 0)
		member->alignment *= 2;
}

static void read_record(struct type_pool *pool, struct type *type)
{
	GArray *members = g_array_new(false, false, sizeof(struct member));
	bool is_union = dwarf_tag(&type->die) == DW_TAG_union_type;
	struct member member;

	DIE_FOR_EACH_CHILD(child, &type->die) {
		int tag = dwarf_tag(&child);

		if (tag != DW_TAG_member && tag != DW_TAG_inheritance)
			continue;
		if (read_member(pool, &child, &member))
			g_array_append_val(members, member);
		else if (tag == DW_TAG_inheritance)
			type->has_virtual_base = true;
	}
	g_array_sort(members, compare_members);
	type->member_count = members->len;
	type->members = (struct member *)g_array_free(members, false);
	type->kind = is_union ? TYPE_UNION : TYPE_STRUCT;
	type->size = MIN(die_number(&type->die, DW_AT_byte_size, 0), MAX_SIZE);
	type->fingerprint = hash_mix(type->fingerprint, type->size);

	for (size_t i = 0; i < type->member_count; i++) {
		struct member *each = &type->members[i];

		if (each->type->kind == TYPE_OPAQUE)
			measure_undefined(type, each);

		type->open_ended = each->type->open_ended || (is_union && type->open_ended);
		type->holds_array |= each->type->holds_array;
		type->has_virtual_base |= each->is_base && each->type->has_virtual_base;
		type->alignment = MAX(type->alignment, each->alignment);
		/* Compilers differ on the names of scalars and of the pointer to a vtable. */
		if (each->name && !dwarf_hasattr(&each->die, DW_AT_artificial))
			type->fingerprint = hash_mix(type->fingerprint, g_str_hash(each->name));
		type->fingerprint = hash_mix(type->fingerprint, each->offset * 8 + each->first_bit);
		type->fingerprint = hash_mix(type->fingerprint, each->size);
	}
	type->alignment = MAX(die_number(&type->die, DW_AT_alignment, type->alignment), 1);
}

static void read_leaf(struct type *type, enum type_kind kind, uint64_t usual_size)
{
	type->size = MIN(die_number(&type->die, DW_AT_byte_size, usual_size), 64);
	type->kind = type->size ? kind : TYPE_OPAQUE;
	type->alignment = MAX(type->size, 1);
	if (die_number(&type->die, DW_AT_encoding, 0) == DW_ATE_complex_float)
		type->alignment = MAX(type->size / 2, 1);
}

static void read_type(struct type_pool *pool, struct type *type)
{
	Dwarf_Die target;

	switch (dwarf_tag(&type->die)) {
	case DW_TAG_base_type:
	case DW_TAG_enumeration_type:
		read_leaf(type, TYPE_SCALAR, 0);
		break;
	case DW_TAG_ptr_to_member_type:
		read_leaf(type, TYPE_SCALAR, 8);
		if (die_reference(&type->die, DW_AT_type, &target) &&
		    dwarf_tag(&target) == DW_TAG_subroutine_type)
			type->size = 16;
		break;
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		read_leaf(type, TYPE_POINTER, 8);
		break;
	case DW_TAG_subroutine_type:
		type->kind = TYPE_FUNCTION;
		break;
	case DW_TAG_array_type:
		read_array(pool, type);
		break;
	default:
		if (die_is_record(&type->die) && !dwarf_hasattr(&type->die, DW_AT_declaration))
			read_record(pool, type);
	}
}

/* The definition of a record that a unit only declares; NULL if the object has conflicting ones. */
static struct type *find_definition(struct type_pool *pool, Dwarf_Die *declaration)
{
	g_autofree char *name = catalog_name_of(pool->catalog, declaration);
	const GArray *dies = name ? catalog_find_types(pool->catalog, name) : NULL;
	struct type *found = NULL;

	for (guint i = 0; dies && i < dies->len; i++) {
		Dwarf_Die die = g_array_index(dies, Dwarf_Die, i);
		struct type *type = die_is_record(&die) ? type_from(pool, &die) : NULL;

		if (found && type && !type_same(found, type))
			return NULL;
		found = found ? found : type;
	}
	return found;
}

struct type *type_from(struct type_pool *pool, Dwarf_Die *die)
{
	Dwarf_Die peeled, signed_for;
	struct type *type;

	if (dwarf_peel_type(die, &peeled))
		return pool->nothing;
	if (die_reference(&peeled, DW_AT_signature, &signed_for))
		peeled = signed_for;
	type = g_hash_table_lookup(pool->by_die, peeled.addr);
	if (type)
		/* One that is still being read contains itself, which no real type does. */
		return type->unfinished ? pool->nothing : type;

	if (die_is_record(&peeled) && dwarf_hasattr(&peeled, DW_AT_declaration))
		type = find_definition(pool, &peeled);
	if (type) {
		g_hash_table_insert(pool->by_die, peeled.addr, type);
		return type;
	}
	if (g_strcmp0(dwarf_diename(&peeled), "__vtbl_ptr_type") == 0)
		type = type_create(pool, g_strdup("[vtable]"));
	else
		type = type_create(pool, spell_type(pool->catalog, die));
	type->die = peeled;
	type->unfinished = true;
	g_hash_table_insert(pool->by_die, peeled.addr, type);
	read_type(pool, type);
	type->unfinished = false;
	return type;
}

struct type *type_of(struct type_pool *pool, Dwarf_Die *owner)
{
	Dwarf_Die die;

	return die_reference(owner, DW_AT_type, &die) ? type_from(pool, &die) : pool->nothing;
}

struct type *type_target(struct type_pool *pool, struct type *type)
{
	if (!type->target)
		type->target = type_of(pool, &type->die);
	return type->target;
}
