/* Gathers the rules of an object's functions, in any order, and packs them into an unwind table. */
#pragma once

#include <glib.h>

#include "inspect/job/elf_file.h"
#include "tables/unwind_table.h"

struct unwind_builder;

/* `file` must outlast it. */
struct unwind_builder *unwind_builder_create(const struct elf_file *file);
void unwind_builder_destroy(struct unwind_builder *builder);
DEFINE_AUTO(unwind_builder, unwind_builder_destroy)

/*
 * Starts a function; false if that is not code. Of two that overlap, the one that starts lower is
 * kept, or else the one added first.
 */
bool unwind_builder_function(struct unwind_builder *builder, uint64_t address, uint64_t size);
/* Sets the rule from `address` to the function's end. Addresses must not go down. */
void unwind_builder_rule(struct unwind_builder *builder, uint64_t address,
			 const struct unwind_rule *rule);

/* An array of uint32_t, or NULL if the table would pass UNWIND_MAX_WORDS. */
GArray *unwind_builder_pack(struct unwind_builder *builder);
