#pragma once

#include <string.h>

#include "tables/unwind_table.h"

/* The rule that BPF would find for a file offset, in a valid table. */
static inline struct unwind_rule unwind_table_rule(const uint32_t *words, uint64_t offset)
{
	struct unwind_rule rule = { .kind = UNWIND_NONE };
	uint32_t index = unwind_find(words, UINT32_MAX, 0, offset);

	if (index != UNWIND_FOUND_NOTHING)
		memcpy(&rule, words + index, sizeof(rule));
	return rule;
}
