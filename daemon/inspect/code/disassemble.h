/* Machine code to a listing. */
#pragma once

#include "common/error.h"
#include "tables/listing.h"

/*
 * Adds `code` to an empty listing. `starts` holds offsets into it at which instructions are
 * known to start; they bring the decoder back into step after data or an unknown instruction.
 */
int disassemble(struct listing *listing, const uint8_t *code, size_t size, const GArray *starts,
		struct error *error);
