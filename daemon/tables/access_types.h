/*
 * The data that instructions touch. INSPECT_TYPES takes a `struct file_stamp`, then the
 * instructions' offset_list.h. Its envelopes are the file's, then those of any candidate
 * debug files. It replies with one answer for each offset, in order.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/cleanup.h"

#define ACCESS_MAX_HOLDERS 16
#define TYPE_MAX_NAME 4096

enum typing {
	TYPING_TYPED,
	TYPING_STACK,
	TYPING_NO_OPERAND,
	TYPING_NO_DEBUG_INFO,
	TYPING_NO_VARIABLE,
	TYPING_OPAQUE,
	TYPING_CAST,
	TYPING_AMBIGUOUS,
	TYPING_UNNAMED_DATA,
	TYPING_THREAD_LOCAL,
	TYPING_SPREAD,
	TYPING_UNDECODED,
	TYPING_NO_OBJECT, /* set by the server: there was no file to ask about */
	TYPING_COUNT,
};

/* A word for scripts, and a few for people. */
const char *typing_name(enum typing outcome);
const char *typing_text(enum typing outcome);

/* One of the types that hold the accessed bytes. */
struct access_holder {
	const char *type;
	const char *field; /* "hdr.len", as far down as is certain; "" if none is */
	uint64_t fingerprint; /* tells apart definitions that share a name */
	uint64_t field_offset; /* every array index counts as 0 */
	uint64_t access_offset; /* likewise */
	bool is_record;
};

struct access_type {
	enum typing outcome;
	uint32_t size; /* bytes touched */
	uint32_t holder_count; /* at least 1 if it is typed, else 0 */
	const struct access_holder *holders; /* outermost first */
};

struct access_types;

void access_types_put(GByteArray *reply, const struct access_type *access);

/* Takes the reply. NULL unless it holds exactly `count` sound answers. */
struct access_types *access_types_parse(GByteArray *reply, size_t count);
void access_types_destroy(struct access_types *accesses);
DEFINE_AUTO(access_types, access_types_destroy)

/* Lasts as long as `accesses`. */
const struct access_type *access_types_get(const struct access_types *accesses, size_t index);
