/*
 * The code and lines that a jitdump holds. Both jobs take the dump's envelope.
 * INSPECT_JIT_LINES takes any number of `struct jit_place`, and replies as INSPECT_LINES does.
 * INSPECT_JIT_LISTING takes one, then a list of known starts, and replies as INSPECT_LISTING does.
 */
#pragma once

#include <glib.h>
#include <inttypes.h>

#include "common/containers.h"
#include "model/code.h"
#include "tables/elf_identity.h"

/* Addresses are reused, so a function is known by its size and name too. */
struct jit_place {
	uint64_t function; /* its address */
	uint32_t size;
	uint32_t name_hash; /* g_str_hash() of the name that tables/jit_table.h gave */
	uint64_t within;
};

static inline struct jit_place jit_place_of(const struct symbol *function, uint64_t address)
{
	return (struct jit_place){ function->offset, function->size, g_str_hash(function->name),
				   address - function->offset };
}

/* Of the function alone. */
static inline uint64_t jit_place_hash(const struct jit_place *place)
{
	return hash_mix(hash_mix(hash_mix(0, place->function), place->size), place->name_hash);
}

/* What the object cache knows a process's jitdump by. */
static inline void jit_code_digest(uint64_t process_id, char digest[DIGEST_TEXT_SIZE])
{
	g_snprintf(digest, DIGEST_TEXT_SIZE, "jit%016" PRIx64, process_id);
}
