/*
 * Runs DWARF call frame instructions and gives a rule for each address. libdw can do that for one
 * address, but starts from the top of the function each time.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/wire.h"
#include "inspect/unwind/unwind_builder.h"

/* Runs the CIE's instructions, then `instructions`, for the function just begun in `builder`. */
void cfi_program_run(struct unwind_builder *builder, enum machine machine, const Dwarf_CIE *cie,
		     uint64_t address, struct wire instructions);

/* DWARF's unsigned LEB128 is wire_varint(); this is the signed one. */
int64_t cfi_signed(struct wire *wire);
/* A little-endian number of up to eight bytes. */
uint64_t cfi_fixed(struct wire *wire, size_t size);
