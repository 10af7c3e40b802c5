/* From addresses to source lines and inlined calls, by DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "tables/line_table.h"

/*
 * Adds an entry to `writer` for each of `addresses` (uint64_t, in any order). With a NULL `dwarf`,
 * all are unknown.
 */
void source_lines_write(Dwarf *dwarf, const GArray *addresses, struct line_writer *writer);
