#include "tables/unwind_table.h"

#include <string.h>

#define HEADER_WORDS UNWIND_WORDS(struct unwind_header)
#define RULE_WORDS UNWIND_WORDS(struct unwind_rule)

/* Offsets must rise within a page, which keeps its rows within the steps of BPF's search. */
static bool page_valid(const uint32_t *words, size_t count, uint32_t first, uint32_t end,
		       uint32_t rules)
{
	if (first > end || end > rules)
		return false;
	for (uint32_t row = first; row < end; row++) {
		uint32_t rule = words[row] & UNWIND_INDEX_MASK;

		if (rule < rules || rule >= count || (rule - rules) % RULE_WORDS)
			return false;
		if (row > first &&
		    words[row] >> UNWIND_INDEX_BITS <= words[row - 1] >> UNWIND_INDEX_BITS)
			return false;
	}
	return true;
}

bool unwind_table_valid(const uint32_t *words, size_t count)
{
	struct unwind_header header;

	if (count <= HEADER_WORDS || count > UNWIND_MAX_WORDS)
		return false;
	memcpy(&header, words, sizeof(header));
	if (header.page_count >= count - HEADER_WORDS)
		return false;

	const uint32_t *pages = words + HEADER_WORDS;
	uint32_t rules = pages[header.page_count];

	if (pages[0] != HEADER_WORDS + header.page_count + 1 || rules > count ||
	    (count - rules) % RULE_WORDS)
		return false;
	for (uint32_t page = 0; page < header.page_count; page++) {
		if (!page_valid(words, count, pages[page], pages[page + 1], rules))
			return false;
	}
	/* No rule runs on into the first page, so it has to begin with a row. */
	return !header.page_count || (pages[1] > pages[0] && words[pages[0]] <= UNWIND_INDEX_MASK);
}

/* x86 computes such a frame from the frame pointer; arm64 saves it beside the return address. */
static bool has_frame_record(const struct unwind_rule *rule)
{
	const enum machine machine = THIS_MACHINE;

	if (machine == MACHINE_X86_64)
		return rule->cfa_register == UNWIND_X86_BP;
	return rule->kept_place[UNWIND_KEPT_FP] == UNWIND_AT_CFA &&
	       rule->return_offset == rule->kept_offset[UNWIND_KEPT_FP] + 8;
}

bool unwind_table_keeps_frame_pointers(const uint32_t *words)
{
	const uint32_t *pages = words + HEADER_WORDS;
	uint32_t page_count = ((const struct unwind_header *)words)->page_count;
	size_t with = 0, without = 0;

	for (uint32_t row = pages[0]; row < pages[page_count]; row++) {
		const struct unwind_rule *rule =
			(const void *)&words[words[row] & UNWIND_INDEX_MASK];

		if (has_frame_record(rule))
			with++;
		else if (rule->return_place == UNWIND_AT_CFA && rule->cfa_offset > 16)
			without++; /* too large for a prologue that has yet to set one up */
	}
	return without * 20 <= with;
}
