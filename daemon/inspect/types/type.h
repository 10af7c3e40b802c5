/* DWARF's types without typedefs and qualifiers. The pool owns them all; none contains itself. */
#pragma once

#include "inspect/types/catalog.h"

enum type_kind {
	TYPE_OPAQUE, /* void, or only declared */
	TYPE_FUNCTION,
	TYPE_SCALAR,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT,
	TYPE_UNION,
};

struct member {
	const char *name; /* NULL for a base class or a nameless struct or union */
	struct type *type;
	Dwarf_Die die;
	int64_t offset; /* for a bit-field, of the byte with its first bit */
	int64_t size; /* for a bit-field, the bytes that it has bits in */
	uint32_t first_bit; /* 0 to 7 */
	uint32_t bit_count; /* 0 unless it is a bit-field */
	uint32_t alignment;
	bool is_base;
};

struct type {
	enum type_kind kind;
	char *name;
	int64_t size;
	uint32_t alignment;
	uint64_t fingerprint; /* the same for the same definition, in any unit of any object */
	bool open_ended; /* is or ends in an array that may run past `size` */
	bool holds_array;
	bool unfinished;
	bool has_virtual_base; /* which is not among the members, having no fixed place */
	struct type *element; /* of an array */
	struct type *target; /* use type_target() */
	struct member *members;
	size_t member_count;
	Dwarf_Die die;
};

struct type_pool;

struct type_pool *type_pool_create(struct catalog *catalog);
void type_pool_destroy(struct type_pool *pool);

/* None of these gives NULL: what cannot be read is opaque. */
struct type *type_from(struct type_pool *pool, Dwarf_Die *die);
/* The type of a variable, or of a function's result. */
struct type *type_of(struct type_pool *pool, Dwarf_Die *owner);
/* What a pointer points to, or a function returns. */
struct type *type_target(struct type_pool *pool, struct type *type);

static inline bool type_is_record(const struct type *type)
{
	return type->kind == TYPE_STRUCT || type->kind == TYPE_UNION;
}

static inline bool type_is_leaf(const struct type *type)
{
	return type->kind == TYPE_SCALAR || type->kind == TYPE_POINTER;
}

static inline bool type_same(const struct type *a, const struct type *b)
{
	return a->fingerprint == b->fingerprint;
}
