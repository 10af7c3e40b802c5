/* Machine code to a listing. */
#pragma once

#include "inspect/job/job.h"
#include "tables/listing.h"

/*
 * Adds `code` to an empty listing. The rest of the job's arguments are offsets at which
 * instructions start; they bring the decoder back into step after data or an unknown instruction.
 */
int disassemble(struct job *job, struct listing *listing, const uint8_t *code, size_t size);
