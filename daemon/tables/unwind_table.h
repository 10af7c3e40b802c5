/*
 * The unwind table of one object, laid out as bpf/shared/unwind_table.h says.
 * INSPECT_UNWIND takes a `struct file_stamp` and one envelope, and replies with a table.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/shared/unwind_table.h"

#define UNWIND_MAX_WORDS (UNWIND_INDEX_MASK + 1)

/* Whether every look-up in these words ends at a rule among them. */
bool unwind_table_valid(const uint32_t *words, size_t count);

/* Whether nearly all the frames of a valid table, for this machine, keep a frame pointer. */
bool unwind_table_keeps_frame_pointers(const uint32_t *words);
