/*
 * The names that one process's JIT has given to its code, over time.
 * INSPECT_JIT takes a `struct jit_job`, the envelope of a perf map or jitdump file and, if the
 * process is alive, an envelope with its pidfd. It replies with what the file holds and again
 * whenever it grows; when the process exits it reads once more and ends.
 */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/containers.h"
#include "model/code.h"
#include "tables/elf_identity.h"

#define JIT_MAX_NAME 1024
/* Past this, a table drops its oldest functions. */
#define JIT_TABLE_MAX_BYTES (8 << 20)

enum jit_format {
	JIT_PERF_MAP,
	JIT_DUMP,
};

/* What a jitdump's times are read from: its program's monotonic clock. */
struct jit_clock {
	int64_t lead; /* how far it is ahead of the daemon's, through time namespaces */
	uint64_t unknown; /* 1 if `lead` is not known, so that the times are of no use */
};

struct jit_job {
	uint64_t format;
	uint64_t position; /* where an earlier job on this file stopped, or 0 */
	int64_t read_until; /* and when, on the monotonic clock */
	uint64_t unlinked; /* 1 once the file has no name, so another may have taken its place */
	struct jit_clock clock;
};

enum jit_change_kind {
	JIT_LOAD,
	JIT_MOVE,
	JIT_RESET, /* the file was rewritten, so all earlier entries are void */
};

/* One line or record of the file. It took effect at some time from `earliest` to `latest`. */
struct jit_change {
	enum jit_change_kind kind;
	int64_t earliest;
	int64_t latest;
	uint64_t address;
	uint64_t size;
	uint64_t old_address; /* of a move */
	const char *name; /* of a load */
};

/* The inspector's side: a reply is any number of changes and then its end. */
void jit_reply_add(GByteArray *reply, const struct jit_change *change);
void jit_reply_end(GByteArray *reply, const struct jit_job *reached, bool caught_up);

struct jit_function {
	uint64_t address;
	uint64_t size;
	const char *name;
};

enum jit_answer {
	JIT_NAMED,
	JIT_NOT_YET, /* nothing covers the address so far; a later reply may */
	JIT_AMBIGUOUS, /* the address was reused at about that time */
};

struct jit_table;

struct jit_table *jit_table_create(void);
void jit_table_destroy(struct jit_table *table);

/* Adds one reply and sets `job` to go on from there. False if it is malformed. */
bool jit_table_add(struct jit_table *table, const void *reply, size_t size, struct jit_job *job);

/*
 * The function at `address` throughout the monotonic times `first` to `last`. Its name lasts
 * until the table next changes.
 */
enum jit_answer jit_table_find(const struct jit_table *table, uint64_t address, int64_t first,
			       int64_t last, struct jit_function *function);

/* Frees the functions that were replaced before `time`. */
void jit_table_forget(struct jit_table *table, int64_t time);
size_t jit_table_bytes(const struct jit_table *table);

/*
 * The code and lines that a jitdump holds. Both jobs take the dump's envelope.
 * INSPECT_JIT_LINES takes any number of `struct jit_place`, and replies as INSPECT_LINES does.
 * INSPECT_JIT_LISTING takes one, then a list of known starts, and replies as INSPECT_LISTING does.
 */

/* Addresses are reused, so a function is known by its size and name too. */
struct jit_place {
	uint64_t function; /* its address */
	uint32_t size;
	uint32_t name_hash; /* g_str_hash() of the name that jit_table_find() gave */
	uint64_t within;
};

static inline struct jit_place jit_place_of(const struct symbol *function, uint64_t address)
{
	return (struct jit_place){ function->offset, function->size, g_str_hash(function->name),
				   address - function->offset };
}

/* Hashes the function, and ignores `within`. */
static inline uint64_t jit_place_hash(const struct jit_place *place)
{
	return hash_mix(hash_mix(hash_mix(0, place->function), place->size), place->name_hash);
}

/* What the object cache knows a process's jitdump by. */
static inline void jit_code_digest(uint64_t process_id, char digest[DIGEST_TEXT_SIZE])
{
	g_snprintf(digest, DIGEST_TEXT_SIZE, "jit%016" PRIx64, process_id);
}
