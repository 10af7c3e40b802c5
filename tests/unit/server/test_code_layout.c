#include "analysis/call_order.h"
#include "analysis/footprint.h"
#include "tests/unit/unit.h"

static void assert_order(const struct order_function *functions, const struct order_call *calls,
			 size_t call_count, const char *expected)
{
	g_autofree uint32_t *order = call_order(functions, strlen(expected), calls, call_count);
	g_autofree char *got = g_strdup(expected);

	for (size_t i = 0; got[i]; i++)
		got[i] = '0' + order[i];
	assert_string_equal(got, expected);
}

TEST(callees_follow_their_likeliest_caller)
{
	const struct order_function functions[] = {
		{ 100, 10 }, { 100, 90 }, { 100, 40 }, { 100, 20 }
	};
	const struct order_call calls[] = {
		{ 0, 1, 80 }, { 2, 1, 10 }, { 1, 1, 500 }, { 2, 3, 20 }
	};

	assert_order(functions, NULL, 0, "1230");
	assert_order(functions, calls, 4, "0123");
}

TEST(a_large_cold_caller_does_not_bury_a_hot_function)
{
	const struct order_function functions[] = { { 90000, 0 }, { 100, 90 }, { 100, 40 } };

	assert_order(functions, &(struct order_call){ 0, 1, 90 }, 1, "120");
}

TEST(every_function_is_placed_once)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);

	for (int round = 0; round < 2000; round++) {
		struct order_function functions[12];
		struct order_call calls[20];
		g_autofree uint32_t *order = NULL;
		unsigned int seen = 0;

		for (int i = 0; i < 12; i++)
			functions[i] = (struct order_function){ g_rand_int(random) % 300,
								g_rand_int(random) % 9 };
		for (int i = 0; i < 20; i++)
			calls[i] = (struct order_call){ g_rand_int(random) % 12,
							g_rand_int(random) % 12,
							g_rand_int(random) % 9 };
		order = call_order(functions, 12, calls, 20);
		for (int i = 0; i < 12; i++)
			seen |= 1 << order[i];
		assert_int_equal(seen, 0xfff);
	}
}

TEST(the_footprint_counts_the_heaviest_blocks)
{
	static const struct code_spot given[] = {
		{ 1, 0, 50, 50 }, { 1, 63, 30, 30 }, { 1, 4096, 10, 10 },
		{ 2, 0, 9, 9 },	  { 1, 64, 1, 1 },
	};
	g_autoptr(GArray) spots =
		g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(*given)), given, 5);
	g_autoptr(GArray) lines = footprint_blocks(spots, 64);
	g_autoptr(GArray) pages = footprint_blocks(spots, 4096);

	assert_int_equal(footprint_covering(lines, 90), 2);
	assert_int_equal(footprint_covering(lines, 99), 3);
	assert_int_equal(footprint_covering(lines, 100), 4);
	assert_int_equal(footprint_covering(pages, 100), 3);
	assert_true(footprint_unseen(lines) == 0.01);
	assert_int_equal(footprint_crowded(lines, 4, 64, 64, 2), 3);
	assert_int_equal(footprint_crowded(lines, 4, 64, 64, 3), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(callees_follow_their_likeliest_caller),
		cmocka_unit_test(a_large_cold_caller_does_not_bury_a_hot_function),
		cmocka_unit_test(every_function_is_placed_once),
		cmocka_unit_test(the_footprint_counts_the_heaviest_blocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
