/*
 * A struct, class or union, member by member. INSPECT_LAYOUT takes a `struct file_stamp`, the
 * type's name as a string, a fingerprint (0 for any) and a file offset (0 for none) as varints, and
 * the envelopes of INSPECT_TYPES. The offset is of an instruction that touches the type, which
 * finds it even where its name does not. The reply is empty if there is no such type.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/cleanup.h"

#define LAYOUT_MAX_MEMBERS 20000
#define LAYOUT_MAX_DEPTH 16

enum layout_flags {
	LAYOUT_UNION = 1, /* its own members overlap */
	LAYOUT_BASE = 2, /* a base class */
	LAYOUT_FIXED = 4, /* cannot be moved: a base, a vtable's pointer or an open array */
	LAYOUT_ARRAY = 8, /* any members that follow it are those of its first element */
	LAYOUT_VIRTUAL_BASE = 16, /* has a base that is not listed, since its place varies */
};

struct layout_member {
	const char *name; /* "" for a base class or a nameless struct or union */
	const char *declaration; /* "struct node *next" */
	uint64_t offset; /* from the start of the outermost type */
	uint64_t size;
	uint32_t depth; /* 0 for the type itself, 1 for its members, 2 for theirs */
	uint32_t alignment;
	uint32_t first_bit; /* of a bit-field, within the byte at `offset` */
	uint32_t bit_count;
	uint32_t flags;
};

struct type_layout {
	uint64_t fingerprint;
	size_t count;
	struct layout_member *members; /* the type itself, then depth first by offset */
	GByteArray *reply;
};

/* A reply is the fingerprint as a varint, then each member. */
void type_layout_put(GByteArray *reply, const struct layout_member *member);

/* Takes the reply. NULL if it is empty or malformed. */
struct type_layout *type_layout_parse(GByteArray *reply);
void type_layout_destroy(struct type_layout *layout);
DEFINE_AUTO(type_layout, type_layout_destroy)

/* Past any "struct ", "class " or "union ". */
const char *type_name_bare(const char *name);
