#include "analysis/wait_advice.h"
#include "analysis/wait_summary.h"
#include "tests/unit/unit.h"

#define MIB (1 << 20)
#define FALSELY CAUSE_FALSE_SHARING
#define TRULY CAUSE_TRUE_SHARING

static void assert_advice(const struct diagnosis *diagnosis, const struct shared_field *fields,
			  const char *expected)
{
	g_autofree char *advice = wait_advise(diagnosis, fields, 64);

	assert_contains(advice, expected);
}

TEST(each_cause_gets_the_advice_that_its_evidence_supports)
{
	static const struct {
		struct diagnosis diagnosis;
		const char *advice;
	} cases[] = {
		{ { CAUSE_CAPACITY, .chaining = CHAINING_DEPENDENT, .huge_pages = HUGE_PAGES_OFF,
		    .page_size = 4096, .span = 130 * MIB },
		  "a dependent chain over about 130 MiB on 4 KiB pages: try huge pages" },
		{ { CAUSE_CAPACITY, .chaining = CHAINING_DEPENDENT, .page_size = 4096,
		    .span = 3 * MIB },
		  "order that they are stored" },
		{ { CAUSE_CAPACITY, .chaining = CHAINING_DEPENDENT,
		    .huge_pages = HUGE_PAGES_ALLOWED, .page_size = 4096, .span = 130 * MIB },
		  "order that they are stored" },
		{ { CAUSE_CAPACITY, .chaining = CHAINING_DEPENDENT, .stride = 4096 },
		  "a dependent chain: visit the nodes" },
		{ { CAUSE_CAPACITY, .chaining = CHAINING_INDEPENDENT, .stride = 64 }, "shrink" },
		{ { CAUSE_CAPACITY, .chaining = CHAINING_INDEPENDENT, .span = 130 * MIB },
		  "sort the accesses" },
		{ { CAUSE_CAPACITY, .stride = -8000 }, "a stride of 8000 bytes: walk the data in" },
		{ { .cause = CAUSE_CAPACITY }, "accesses do not fit the private cache: shrink" },
		{ { CAUSE_CONFLICT, .stride = 65536 },
		  "a stride of 65536 bytes puts the lines in a few cache sets: pad each row by "
		  "64" },
		{ { .cause = CAUSE_CONFLICT }, "the stride puts" },
		{ { CAUSE_TLB, .huge_pages = HUGE_PAGES_OFF }, "failing that try huge pages" },
		{ { CAUSE_TLB, .huge_pages = HUGE_PAGES_ON }, "pack the lines together" },
		{ { CAUSE_BANDWIDTH, .level = LEVEL_MEMORY }, "move fewer bytes" },
		{ { CAUSE_BANDWIDTH, .level = LEVEL_SHARED_CACHE }, "blocks that fit" },
		{ { .cause = FALSELY }, "pad this data to a line" },
		{ { TRULY, .use = USE_LOAD }, "batch the updates" },
		{ { .level = LEVEL_MEMORY, .stride = 4096 },
		  "come from memory, but the cause is not known" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_advice(&cases[i].diagnosis, NULL, cases[i].advice);
}

struct party {
	const char *thread;
	enum data_use use;
	uint8_t line_offset;
	const char *field;
};

TEST(sharing_names_who_writes_what)
{
	static const struct {
		enum cause cause;
		struct party parties[3];
		const char *advice;
	} cases[] = {
		{ FALSELY,
		  { { "rx", USE_STORE, 0, "rx" }, { "tx", USE_ATOMIC, 8, "tx" } },
		  "threads rx and tx write stats.rx and stats.tx, which share a line: pad them "
		  "apart" },
		{ FALSELY,
		  { { "a", USE_LOAD, 0, "size" },
		    { "b", USE_LOAD, 8, "mask" },
		    { "c", USE_STORE, 16, "hits" } },
		  "thread a reads stats.size and thread c writes stats.hits," },
		{ FALSELY,
		  { { "a", USE_STORE, 0, "x" },
		    { "a", USE_STORE, 8, "y" },
		    { "b", USE_LOAD, 16, "z" } },
		  "thread a writes stats.x and thread b reads stats.z," },
		{ FALSELY,
		  { { "w", USE_STORE, 0, "n" }, { "w", USE_STORE, 8, "n" } },
		  "threads named w write stats.n in different elements, which share a line: pad "
		  "each element to 64 bytes" },
		{ FALSELY,
		  { { "a", USE_STORE, 0, NULL }, { "b", USE_STORE, 8, NULL } },
		  "write bytes 0-7 and bytes 8-15 of one line: pad them apart" },
		{ FALSELY,
		  { { "a", USE_STORE, 0, "x" }, { "b", USE_STORE, 0, "x" } },
		  "another thread uses other bytes" },
		{ TRULY,
		  { { "a", USE_ATOMIC, 0, "hits" },
		    { "c", USE_STORE, 8, "x" },
		    { "b", USE_ATOMIC, 0, "hits" } },
		  "threads a and b write stats.hits: give each thread a copy" },
		{ TRULY,
		  { { "w", USE_LOAD, 8, NULL }, { "w", USE_STORE, 8, NULL } },
		  "a thread named w reads bytes 8-15 of a line and another writes it: batch" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct diagnosis diagnosis = { .cause = cases[i].cause };
		struct shared_field fields[MAX_SHARERS] = { 0 };

		for (size_t at = 0; at < 3 && cases[i].parties[at].thread; at++) {
			const struct party *party = &cases[i].parties[at];
			struct sharer *sharer = &diagnosis.sharers[diagnosis.sharer_count++];

			*sharer = (struct sharer){ .use = party->use,
						   .line_offset = party->line_offset,
						   .width = 8 };
			g_strlcpy(sharer->thread, party->thread, sizeof(sharer->thread));
			fields[at] = (struct shared_field){ party->field ? "stats" : NULL,
							    party->field };
		}
		assert_advice(&diagnosis, fields, cases[i].advice);
	}
}

static struct wait_summary summarize(struct sample *samples, size_t count)
{
	g_autoptr(GPtrArray) list = g_ptr_array_new();

	for (size_t i = 0; i < count; i++)
		g_ptr_array_add(list, &samples[i]);
	return wait_summarize(list);
}

TEST(a_summary_weighs_by_value_and_passes_over_what_is_unknown)
{
	struct diagnosis quick = { CAUSE_TLB, LEVEL_SHARED_CACHE, .latency_ns = 10, .stride = 64 };
	struct diagnosis usual = { CAUSE_TLB, LEVEL_MEMORY, .latency_ns = 90, .stride = -128 };
	struct diagnosis slow = { CAUSE_TLB, LEVEL_MEMORY, .latency_ns = 900, .stride = -128 };
	struct sample samples[] = { { .leaf.offset = 1, .diagnosis = &slow, .value = 3 },
				    { .leaf.offset = 2, .diagnosis = &quick, .value = 4 },
				    { .leaf.offset = 1, .diagnosis = &usual, .value = 2 },
				    { .leaf.offset = NO_OFFSET, .value = 8 } };
	struct wait_summary summary = summarize(samples, G_N_ELEMENTS(samples));

	assert_int_equal(summary.diagnosis.cause, CAUSE_TLB);
	assert_int_equal(summary.diagnosis.level, LEVEL_MEMORY);
	assert_int_equal(summary.diagnosis.latency_ns, 90);
	assert_int_equal(summary.diagnosis.stride, -128);
	assert_int_equal(summary.diagnosis.span, 0);
	assert_int_equal(summary.instruction->offset, 1);
	samples[3].value = 10;
	assert_int_equal(summarize(samples, G_N_ELEMENTS(samples)).diagnosis.cause, CAUSE_UNSURE);
}

TEST(a_summary_has_the_sharers_of_one_line_that_has_a_rival)
{
	struct diagnosis alone = { FALSELY, .sharer_count = 1, .sharers = { { .thread = "a" } } };
	struct diagnosis rare = { FALSELY, .sharer_count = 2,
				  .sharers = { { .thread = "a" }, { .thread = "b" } } };
	struct diagnosis usual = { FALSELY, .sharer_count = 2,
				   .sharers = { { .thread = "a" }, { .thread = "c" } } };
	struct diagnosis again = usual;
	struct sample samples[] = { { .diagnosis = &alone, .value = 50 },
				    { .diagnosis = &rare, .value = 3 },
				    { .diagnosis = &usual, .value = 2 },
				    { .diagnosis = &again, .value = 2 } };
	struct wait_summary summary = summarize(samples, G_N_ELEMENTS(samples));

	assert_int_equal(summary.diagnosis.sharer_count, 2);
	assert_string_equal(summary.diagnosis.sharers[1].thread, "c");
	assert_int_equal(summarize(samples, 1).diagnosis.sharer_count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_cause_gets_the_advice_that_its_evidence_supports),
		cmocka_unit_test(sharing_names_who_writes_what),
		cmocka_unit_test(a_summary_weighs_by_value_and_passes_over_what_is_unknown),
		cmocka_unit_test(a_summary_has_the_sharers_of_one_line_that_has_a_rival),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
