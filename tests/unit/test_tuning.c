#include "base/clock.h"
#include "collect/tuning.h"
#include "unit.h"

#define RATE 100

static const struct pmu_event counter = { .min_period = 503, .period_step = 1 };
static const struct pmu_event ibs = { .min_period = 0xffff0, .period_step = 16 };

static uint64_t after_a_second(const struct pmu_event *event, uint64_t period, uint64_t seen)
{
	return tuning_next_period(event, period, seen, NS_PER_S, RATE);
}

TEST(a_small_error_is_left_and_a_large_one_corrected)
{
	assert_int_equal(after_a_second(&counter, 10000, 130), 10000);
	assert_int_equal(after_a_second(&counter, 10000, 75), 10000);
	assert_int_equal(after_a_second(&counter, 10000, 300), 30000);
	assert_int_equal(after_a_second(&counter, 10000, 50), 5000);
	assert_int_equal(tuning_next_period(&counter, 10000, 100, NS_PER_S / 10, RATE), 100000);
}

TEST(a_silent_second_shortens_the_period_gently_and_not_past_its_floor)
{
	assert_int_equal(after_a_second(&counter, 10000, 0), 2500);
	assert_int_equal(after_a_second(&counter, 600, 0), 503);
	assert_int_equal(after_a_second(&ibs, 0xffff0, 0), 0xffff0);
}

TEST(a_burst_lengthens_it_no_further_than_a_counter_holds)
{
	assert_int_equal(tuning_next_period(&counter, 1000, 214, 0, RATE), 64000);
	assert_int_equal(after_a_second(&counter, 1 << 30, 1000), 0x7fffffff);
	assert_int_equal(after_a_second(&ibs, 1 << 30, 1000), 0x7ffffff0);
}

TEST(any_steady_load_settles_near_the_rate_within_a_few_seconds)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(4);

	for (int trial = 0; trial < 2000; trial++) {
		const struct pmu_event *event = trial % 2 ? &ibs : &counter;
		uint64_t a_second = 1ULL << g_rand_int_range(random, 0, 35);
		uint64_t period = event->min_period << g_rand_int_range(random, 0, 11);

		a_second += g_rand_double(random) * a_second;
		for (int second = 0; second < 8; second++) {
			period = after_a_second(event, period, a_second / period);
			assert_int_equal(period % event->period_step, 0);
		}
		assert_int_equal(after_a_second(event, period, a_second / period), period);
		assert_in_range(a_second / period, period == event->min_period ? 0 : 71, 140);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_error_is_left_and_a_large_one_corrected),
		cmocka_unit_test(a_silent_second_shortens_the_period_gently_and_not_past_its_floor),
		cmocka_unit_test(a_burst_lengthens_it_no_further_than_a_counter_holds),
		cmocka_unit_test(any_steady_load_settles_near_the_rate_within_a_few_seconds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
