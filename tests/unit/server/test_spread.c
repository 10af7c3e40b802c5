#include "mem_wait/judge/spread.h"

#include <glib.h>

#include "tests/unit/unit.h"

#define DRAWS 256
#define SEEDS 50
#define MIB (UINT64_C(1) << 20)

/* Of `count` items that are `pitch` apart, in each of `regions` that lie far from each other. */
static struct spread spread_of_draws(uint32_t seed, int count, uint64_t pitch, int regions)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	uint64_t positions[DRAWS];

	for (int i = 0; i < DRAWS; i++)
		positions[i] = ((uint64_t)g_rand_int_range(random, 1, regions + 1) << 40) +
			       g_rand_int_range(random, 0, count) * pitch + 8;
	return spread_of(positions, DRAWS);
}

TEST(the_span_leaves_out_the_gaps_between_regions)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		struct spread spread = spread_of_draws(seed, 1 << 20, 64, 3);

		assert_in_range(spread.span, 180 * MIB, 205 * MIB);
		assert_true(spread.alignment <= 128);
	}
}

TEST(a_filled_span_gives_its_lines)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++)
		assert_in_range(spread_of_draws(seed, 32768, 64, 1).lines, 9000, 35000);
}

TEST(a_few_scattered_lines_are_counted_and_not_taken_for_their_span)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		struct spread spread = spread_of_draws(seed, 300, 1000000, 1);

		assert_in_range(spread.lines, 200, 450);
		assert_in_range(spread.pages, 200, 450);
	}
}

TEST(a_common_stride_and_its_alignment_are_found)
{
	for (uint32_t seed = 0; seed < SEEDS; seed++) {
		struct spread aligned = spread_of_draws(seed, 1000, 12288, 1);
		struct spread padded = spread_of_draws(seed, 1000, 4160, 1);

		assert_int_equal(aligned.stride, 12288);
		assert_int_equal(aligned.alignment, 4096);
		assert_int_equal(padded.stride, 4160);
		assert_int_equal(padded.alignment, 64);
	}
}

TEST(too_few_positions_give_no_figures_and_one_line_gives_one)
{
	uint64_t few[] = { 64, 4096, 1 << 30 };
	struct spread spread = spread_of(few, G_N_ELEMENTS(few));

	assert_int_equal(spread.span | spread.lines | spread.alignment, 0);
	spread = spread_of_draws(1, 7, 8, 1);
	assert_int_equal(spread.lines, 1);
	assert_int_equal(spread.span | spread.alignment, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_span_leaves_out_the_gaps_between_regions),
		cmocka_unit_test(a_filled_span_gives_its_lines),
		cmocka_unit_test(a_few_scattered_lines_are_counted_and_not_taken_for_their_span),
		cmocka_unit_test(a_common_stride_and_its_alignment_are_found),
		cmocka_unit_test(too_few_positions_give_no_figures_and_one_line_gives_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
