/*
 * The unwind table of one object, laid out as bpf/shared/unwind_table.h says.
 * INSPECT_UNWIND takes a `struct file_stamp` and one envelope, and replies with a table.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bpf/shared/unwind_table.h"

/* Rows, and a rule of its own for each. */
#define UNWIND_MAX_PAGE_WORDS (UNWIND_PAGE_SIZE * (1 + UNWIND_RULE_WORDS))

/*
 * Whether every look-up in these words ends at a rule in the head or in the page itself, and the
 * pages follow the head in order with nothing between them.
 */
bool unwind_table_valid(const uint32_t *words, size_t count);
