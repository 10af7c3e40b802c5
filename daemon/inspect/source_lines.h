/* From addresses to source lines and inlined calls, by DWARF. */
#pragma once

#include "inspect/elf_file.h"
#include "model/line_table.h"

/* Whether it has DWARF. False for NULL. */
bool source_lines_are_in(const struct elf_file *file);

/*
 * Adds an entry to `writer` for each of `addresses` (uint64_t, in any order), from the DWARF in
 * `file` or else in `debug`, which may be NULL.
 */
void source_lines_write(const struct elf_file *file, const struct elf_file *debug,
			const GArray *addresses, struct line_writer *writer);
