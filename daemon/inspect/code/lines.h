/* Instructions' source lines and inlined calls, from DWARF or from what was derived from it. */
#pragma once

#include "inspect/job/elf_file.h"

/* Appends a line table with an entry for each of these offsets in `file`, in their order. */
void lines_write(struct job *job, struct elf_file *file, const GArray *offsets, GByteArray *reply);
