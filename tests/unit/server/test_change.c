#include <glib.h>
#include <math.h>

#include "analysis/change.h"
#include "tests/unit/unit.h"

static struct measure measured(int64_t samples, double period, double seconds)
{
	return (struct measure){ samples, samples * period, seconds, period };
}

static int64_t poisson(GRand *random, double mean)
{
	int64_t count = 0;

	while ((mean += log(1 - g_rand_double(random))) > 0)
		count++;
	return count;
}

TEST(chance_alone_is_flagged_about_once_in_a_hundred)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(6);

	for (int mean = 1; mean <= 1000; mean *= 4) {
		int flagged = 0;

		/* The same rate, over unlike times and at unlike periods. */
		for (int round = 0; round < 2000; round++) {
			struct measure base = measured(poisson(random, mean), 1000, 10);
			struct measure target = measured(poisson(random, mean * 6), 500, 30);

			flagged += change_between(&base, &target).significant;
		}
		assert_in_range(flagged, 0, 40);
	}
}

TEST(the_interval_holds_the_true_ratio_of_a_large_change)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(8);

	for (int mean = 10; mean <= 250; mean *= 5) {
		int missed = 0;

		/* Four times the rate, over half the time and at half the period. */
		for (int round = 0; round < 2000; round++) {
			struct measure base = measured(poisson(random, mean), 1000, 10);
			struct measure target = measured(poisson(random, mean * 4), 500, 5);
			struct change change = change_between(&base, &target);

			missed += change.ratio_low > 4 || change.ratio_high < 4;
		}
		assert_in_range(missed, 5, 40);
	}
}

TEST(a_few_samples_prove_nothing)
{
	struct measure none = measured(0, 1000, 10), few = measured(4, 1000, 10),
		       many = measured(12, 1000, 10);

	assert_false(change_between(&none, &few).significant);
	assert_true(change_between(&none, &many).significant);
	assert_true(change_between(&many, &none).significant);
}

TEST(rates_are_for_each_second_covered)
{
	struct measure base = measured(1000, 100, 10), same = measured(3000, 100, 30),
		       more = measured(3900, 100, 30);
	struct change change = change_between(&base, &more);

	assert_false(change_between(&base, &same).significant);
	assert_true(change.significant);
	assert_int_equal(change.base_rate, 10000);
	assert_int_equal(change.target_rate, 13000);
	assert_in_range(change.margin, 1000, 1200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chance_alone_is_flagged_about_once_in_a_hundred),
		cmocka_unit_test(the_interval_holds_the_true_ratio_of_a_large_change),
		cmocka_unit_test(a_few_samples_prove_nothing),
		cmocka_unit_test(rates_are_for_each_second_covered),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
