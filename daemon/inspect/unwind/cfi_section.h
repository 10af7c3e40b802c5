/* Reads DWARF call frame information. Reading stops, with no error, at a corrupt entry. */
#pragma once

#include "inspect/unwind/unwind_builder.h"

/* Finds it by its segment if the section headers are gone. */
void cfi_read_eh_frame(struct unwind_builder *builder, const struct elf_file *file,
		       enum machine machine);
void cfi_read_debug_frame(struct unwind_builder *builder, const struct elf_file *file,
			  enum machine machine);
