#include "tables/unwind_table.h"

#include <string.h>

#define PATTERN_WORDS (UNWIND_PATTERN_SIZE / sizeof(uint32_t))

/* Whether `index` is the start of one of the items that lie from `first` to `end`. */
static bool is_item(uint32_t index, uint32_t first, uint32_t end, uint32_t item_words)
{
	return index >= first && index + item_words <= end && (index - first) % item_words == 0;
}

static bool page_valid(const struct unwind_header *header, const uint32_t *rows, uint32_t count,
		       uint32_t words)
{
	if (!count || count > words || words > UNWIND_MAX_PAGE_WORDS ||
	    rows[0] >> UNWIND_OFFSET_SHIFT)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t index = rows[i] & UNWIND_INDEX_MASK;

		if (i && rows[i] < rows[i - 1])
			return false;
		if (rows[i] & UNWIND_ROW_LOCAL) {
			if (!is_item(index, count, words, UNWIND_RULE_WORDS))
				return false;
		} else if (rows[i] & UNWIND_ROW_PATTERN) {
			if (!is_item(index, header->patterns, header->directory, PATTERN_WORDS))
				return false;
		} else if (!is_item(index, UNWIND_HEADER_WORDS, header->patterns,
				    UNWIND_RULE_WORDS)) {
			return false;
		}
	}
	return true;
}

static bool head_valid(const struct unwind_header *header, const uint32_t *words, size_t count)
{
	const uint8_t *bytes = (const uint8_t *)words;

	if (header->patterns < UNWIND_HEADER_WORDS || header->patterns > header->directory ||
	    header->directory > UNWIND_INDEX_MASK ||
	    (uint64_t)header->directory + header->page_count > count)
		return false;
	for (size_t at = header->patterns * sizeof(*words); at < header->directory * sizeof(*words);
	     at++)
		if (bytes[at] >= (header->patterns - UNWIND_HEADER_WORDS) / UNWIND_RULE_WORDS)
			return false;
	return true;
}

bool unwind_table_valid(const uint32_t *words, size_t count)
{
	struct unwind_header header;
	uint32_t end = count;

	if (count < UNWIND_HEADER_WORDS || count > UNWIND_MAX_WORDS)
		return false;
	memcpy(&header, words, sizeof(header));
	if (!head_valid(&header, words, count))
		return false;
	for (uint32_t page = header.page_count; page--;) {
		uint32_t entry = words[header.directory + page];
		uint32_t start = entry >> UNWIND_COUNT_BITS;

		if (entry == UNWIND_PAGE_EMPTY)
			continue;
		if (start >= end ||
		    !page_valid(&header, words + start, unwind_row_count(entry), end - start))
			return false;
		end = start;
	}
	return end == header.directory + header.page_count;
}
