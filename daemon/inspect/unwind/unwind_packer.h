/* Lays out an object's rules as an unwind table, in as few rows as it can. */
#pragma once

#include <glib.h>

#include "tables/unwind_table.h"

#define UNWIND_NO_RULE 0 /* the number of UNWIND_NONE */

/* A rule, by its number, and the file offset from which it holds. */
struct unwind_span {
	uint32_t offset;
	uint32_t rule;
};

/*
 * `spans` rise from the start of a page to one with no rule. Returns an array of uint32_t, or NULL
 * if the table would pass UNWIND_MAX_WORDS.
 */
GArray *unwind_pack(const GArray *spans, const GPtrArray *rules);
