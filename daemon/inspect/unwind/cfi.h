/* From DWARF call frame information to unwind rules. */
#pragma once

#include <elfutils/libdw.h>

#include "common/wire.h"
#include "inspect/unwind/unwind_builder.h"

/* Reading stops, with no error, at a corrupt entry. The first needs no section headers. */
void cfi_read_eh_frame(struct unwind_builder *builder);
void cfi_read_debug_frame(struct unwind_builder *builder);

/* Runs the CIE's instructions, then `instructions`, for the function just begun in `builder`. */
void cfi_program_run(struct unwind_builder *builder, const Dwarf_CIE *cie, uint64_t address,
		     struct wire instructions);

/* DWARF's unsigned LEB128 is wire_varint(); this is the signed one. */
int64_t cfi_signed(struct wire *wire);
/* A little-endian number of up to eight bytes. */
uint64_t cfi_fixed(struct wire *wire, size_t size);
