#include "inspect/unwind/unwind_packer.h"

#include <string.h>

#include "common/containers.h"

/* These bound the head, which is in BPF's pool for as long as any of the table is. */
#define MOST_COMMON_RULES 512
#define MOST_PATTERNS 1024
#define PATTERN_WORDS (UNWIND_PATTERN_SIZE / sizeof(uint32_t))

struct rule_use {
	uint32_t number;
	uint32_t uses;
};

struct pattern {
	uint8_t ranks[UNWIND_PATTERN_SIZE];
	uint32_t rows_saved;
	uint32_t index; /* of its first word in the table */
};

struct packer {
	const GArray *spans;
	const GPtrArray *rules;
	uint32_t *ranks; /* of each rule, from the commonest */
	GHashTable *patterns;
	GArray *table;
	GArray *page; /* the spans of one page, by their offsets in it */
	guint next; /* the first span that no page has taken */
};

DEFINE_ORDER(compare_uses, struct rule_use, uses, FALLING)
DEFINE_POINTER_ORDER(compare_savings, struct pattern, rows_saved, FALLING)

static void add_common_rules(struct packer *packer)
{
	g_autoptr(GArray) order = g_array_new(false, true, sizeof(struct rule_use));

	g_array_set_size(order, packer->rules->len);
	STRUCTS_FOR_EACH(struct rule_use, rule, i, order)
		rule->number = i;
	STRUCTS_FOR_EACH(const struct unwind_span, span, i, packer->spans)
		g_array_index(order, struct rule_use, span->rule).uses++;
	g_array_sort(order, compare_uses);
	STRUCTS_FOR_EACH(const struct rule_use, rule, i, order) {
		packer->ranks[rule->number] = i;
		if (i < MOST_COMMON_RULES && rule->uses)
			g_array_append_vals(packer->table, packer->rules->pdata[rule->number],
					    UNWIND_RULE_WORDS);
	}
}

/* Pages must be read in order from the first. Returns false if nothing describes this one. */
static bool read_page(struct packer *packer, uint32_t page)
{
	const struct unwind_span *spans = (const void *)packer->spans->data;
	uint32_t start = page << UNWIND_PAGE_BITS;

	g_array_set_size(packer->page, 0);
	if (spans[packer->next].offset != start)
		g_array_append_vals(packer->page,
				    &(struct unwind_span){ 0, spans[packer->next - 1].rule }, 1);
	for (; packer->next < packer->spans->len &&
	       spans[packer->next].offset - start < UNWIND_PAGE_SIZE;
	     packer->next++) {
		struct unwind_span span = spans[packer->next];

		span.offset -= start;
		g_array_append_val(packer->page, span);
	}
	return packer->page->len > 1 ||
	       g_array_index(packer->page, struct unwind_span, 0).rule != UNWIND_NO_RULE;
}

/* How many of the page's spans from `first` one pattern could stand for. It ends with a function.
 */
static guint run_length(const struct packer *packer, guint first)
{
	const struct unwind_span *run = &g_array_index(packer->page, struct unwind_span, first);
	guint length = 0;

	while (first + length < packer->page->len &&
	       run[length].offset - run->offset < UNWIND_PATTERN_SIZE &&
	       packer->ranks[run[length].rule] <= UINT8_MAX)
		if (run[length++].rule == UNWIND_NO_RULE)
			break;
	return length;
}

static struct pattern pattern_of(const struct packer *packer, guint first, guint length)
{
	const struct unwind_span *run = &g_array_index(packer->page, struct unwind_span, first);
	struct pattern pattern = { 0 };

	for (guint i = 0; i < length; i++) {
		uint32_t from = run[i].offset - run->offset;

		memset(pattern.ranks + from, packer->ranks[run[i].rule],
		       UNWIND_PATTERN_SIZE - from);
	}
	return pattern;
}

static guint pattern_hash(const void *pattern)
{
	uint64_t halves[2];

	memcpy(halves, pattern, sizeof(halves));
	return hash_mix(hash_mix(0, halves[0]), halves[1]);
}

static gboolean pattern_equal(const void *a, const void *b)
{
	return !memcmp(a, b, UNWIND_PATTERN_SIZE);
}

static void count_pattern(struct packer *packer, guint first, guint length)
{
	struct pattern pattern = pattern_of(packer, first, length);
	struct pattern *known = g_hash_table_lookup(packer->patterns, &pattern);

	if (!known) {
		known = g_memdup2(&pattern, sizeof(pattern));
		g_hash_table_add(packer->patterns, known);
	}
	known->rows_saved += length - 1;
}

/* A prologue's last rule depends on the size of the frame, so each run also counts without it. */
static void count_patterns(struct packer *packer)
{
	for (guint at = 0, length; at < packer->page->len; at += MAX(length, 1)) {
		length = run_length(packer, at);
		if (length > 1)
			count_pattern(packer, at, length);
		if (length > 2)
			count_pattern(packer, at, length - 1);
	}
}

static void add_patterns(struct packer *packer, const struct unwind_header *header)
{
	g_autoptr(GPtrArray) order = g_ptr_array_new();

	for (uint32_t page = 0; page < header->page_count; page++)
		if (read_page(packer, header->first_page + page))
			count_patterns(packer);
	packer->next = 0;
	HASH_FOR_EACH(struct pattern, pattern, iter, packer->patterns)
		g_ptr_array_add(order, pattern);
	g_ptr_array_sort(order, compare_savings);
	ARRAY_FOR_EACH(struct pattern, pattern, i, order) {
		if (i >= MOST_PATTERNS || pattern->rows_saved <= 4 * PATTERN_WORDS) {
			g_hash_table_remove(packer->patterns, pattern);
			continue;
		}
		pattern->index = packer->table->len;
		g_array_append_vals(packer->table, pattern->ranks, PATTERN_WORDS);
	}
}

/* Adds a row, and returns how many spans it stands for. A rare rule is given its place in `rare`.
 */
static guint add_row(struct packer *packer, guint first, GPtrArray *rare)
{
	struct unwind_span span = g_array_index(packer->page, struct unwind_span, first);
	uint32_t row = span.offset << UNWIND_OFFSET_SHIFT, rank = packer->ranks[span.rule];
	void *rule = packer->rules->pdata[span.rule];
	guint place = rare->len;

	for (guint length = run_length(packer, first); length > 1; length--) {
		struct pattern wanted = pattern_of(packer, first, length);
		const struct pattern *pattern = g_hash_table_lookup(packer->patterns, &wanted);

		if (pattern) {
			row |= UNWIND_ROW_PATTERN | pattern->index;
			g_array_append_val(packer->table, row);
			return length;
		}
	}
	if (rank < MOST_COMMON_RULES) {
		row |= UNWIND_HEADER_WORDS + rank * UNWIND_RULE_WORDS;
	} else {
		if (!g_ptr_array_find(rare, rule, &place))
			g_ptr_array_add(rare, rule);
		row |= UNWIND_ROW_LOCAL | place * UNWIND_RULE_WORDS;
	}
	g_array_append_val(packer->table, row);
	return 1;
}

/* Returns its entry in the directory. */
static uint32_t add_page(struct packer *packer)
{
	g_autoptr(GPtrArray) rare = g_ptr_array_new();
	GArray *table = packer->table;
	uint32_t start = table->len, count, code;

	for (guint at = 0; at < packer->page->len;)
		at += add_row(packer, at, rare);
	code = table->len - start;
	if (code >= UNWIND_EXACT_COUNTS)
		code = UNWIND_EXACT_COUNTS + (code - 1) / UNWIND_COUNT_STEP;
	count = unwind_row_count(code);
	for (uint32_t last = g_array_index(table, uint32_t, table->len - 1);
	     table->len < start + count;)
		g_array_append_val(table, last);
	for (uint32_t i = start; i < table->len; i++)
		if (g_array_index(table, uint32_t, i) & UNWIND_ROW_LOCAL)
			g_array_index(table, uint32_t, i) += count;
	ARRAY_FOR_EACH(const struct unwind_rule, rule, i, rare)
		g_array_append_vals(table, rule, UNWIND_RULE_WORDS);
	return start << UNWIND_COUNT_BITS | code;
}

GArray *unwind_pack(const GArray *spans, const GPtrArray *rules)
{
	g_autoptr(GHashTable) patterns =
		g_hash_table_new_full(pattern_hash, pattern_equal, g_free, NULL);
	g_autoptr(GArray) page = g_array_new(false, false, sizeof(struct unwind_span));
	g_autoptr(GArray) table = g_array_new(false, true, sizeof(uint32_t));
	g_autofree uint32_t *ranks = g_new(uint32_t, rules->len);
	struct packer packer = { spans, rules, ranks, patterns, table, page, 0 };
	const struct unwind_span *all = (const void *)spans->data;
	struct unwind_header header = { 0 };

	if (spans->len) {
		header.first_page = all[0].offset >> UNWIND_PAGE_BITS;
		header.page_count =
			(all[spans->len - 1].offset >> UNWIND_PAGE_BITS) - header.first_page + 1;
	}
	g_array_set_size(table, UNWIND_HEADER_WORDS);
	add_common_rules(&packer);
	header.patterns = table->len;
	add_patterns(&packer, &header);
	header.directory = table->len;
	g_array_set_size(table, header.directory + header.page_count);
	memcpy(table->data, &header, sizeof(header));
	for (uint32_t i = 0; i < header.page_count; i++) {
		uint32_t entry = read_page(&packer, header.first_page + i) ? add_page(&packer)
									   : UNWIND_PAGE_EMPTY;

		if (table->len > UNWIND_MAX_WORDS)
			return NULL;
		g_array_index(table, uint32_t, header.directory + i) = entry;
	}
	return g_steal_pointer(&table);
}
