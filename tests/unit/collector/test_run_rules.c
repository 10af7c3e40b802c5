#include "bpf/shared/run_rules.h"
#include "tests/unit/unit.h"

static double runs_measured(__u32 between_samples, bool in_virtual_machine)
{
	double measured = 0;

	for (__u32 nth = 1; nth <= between_samples; nth++)
		measured += 1.0 / run_odds(nth, in_virtual_machine);
	return measured;
}

TEST(a_guest_measures_few_of_many_runs)
{
	assert_int_equal(runs_measured(1, true), 1);
	assert_int_equal(runs_measured(200, true), 3);
	assert_int_equal(runs_measured(8, false), 8);
	assert_int_equal(runs_measured(200, false), 17);
}

TEST(a_run_that_no_cpu_could_have_run_is_dropped)
{
	assert_true(run_is_sound(40000000, 5000000, 1000000));
	assert_false(run_is_sound(40000000, 1ULL << 47, 1000000));
	assert_false(run_is_sound(1ULL << 47, 5000000, 1000000));
	assert_false(run_is_sound(0, 0, 1000000)); /* it had no turn */
	assert_false(run_is_sound(-1000ULL, -1000ULL, 1000000)); /* it was reopened */
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_guest_measures_few_of_many_runs),
		cmocka_unit_test(a_run_that_no_cpu_could_have_run_is_dropped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
