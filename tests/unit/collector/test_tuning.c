#include <math.h>

#include "common/clock.h"
#include "perf/tuning.h"
#include "tests/unit/unit.h"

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
	assert_int_equal(after_a_second(&counter, 10000, 300), 30011);
	assert_int_equal(after_a_second(&counter, 10000, 50), 5003);
	assert_int_equal(tuning_next_period(&counter, 10000, 100, NS_PER_S / 10, RATE), 100003);
}

TEST(a_silent_second_shortens_the_period_gently_and_not_past_its_floor)
{
	assert_int_equal(after_a_second(&counter, 10000, 0), 2503);
	assert_int_equal(after_a_second(&counter, 600, 0), 503);
	assert_int_equal(after_a_second(&ibs, 0xffff0, 0), 0xffff0);
}

TEST(a_burst_lengthens_it_no_further_than_a_counter_holds)
{
	assert_int_equal(tuning_next_period(&counter, 1000, 214, 0, RATE), 64007);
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

TEST(a_tuned_period_shares_no_factor_with_a_short_loop)
{
	for (uint64_t seen = 150; seen < 5000; seen += 50)
		for (int places = 2; places < 500; places++)
			assert_true(after_a_second(&counter, 1000, seen) % places);
}

/* The share of a CPU's events that is sampled, when each retune discards what was under way. */
static double share_sampled(double a_second, unsigned int rate, GRand *random)
{
	uint64_t period = 100003, seen = 0;
	double happened = 0, sampled = 0, under_way = 0;
	int64_t elapsed = 0;

	for (int second = 0; second < 3000; second++) {
		double now = a_second * exp(g_rand_double_range(random, -0.7, 0.7));
		uint64_t samples = (under_way + now) / period, next;

		happened += now;
		sampled += samples * period;
		under_way += now - samples * period;
		seen += samples;
		elapsed += NS_PER_S;
		if (!tuning_is_due(seen, elapsed, rate))
			continue;
		next = tuning_next_period(&counter, period, seen, elapsed, rate);
		under_way = next == period ? under_way : 0;
		period = next;
		seen = elapsed = 0;
	}
	return sampled / happened;
}

TEST(a_cpu_keeps_nearly_all_its_events_however_quiet_and_at_any_rate)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(6);

	for (uint64_t a_second = 2000; a_second <= 20000000; a_second *= 10) {
		assert_true(share_sampled(a_second, 99, random) > 0.99);
		assert_true(share_sampled(a_second, 1, random) > 0.98);
	}
}

/* The share of a timer's samples that fall in the first half of each of a program's rounds. */
static double share_in_first_half(unsigned int rate, double round, int samples, GRand *random)
{
	double now = g_rand_double(random) * round, varied_at = now, period = 0;
	int hits = 0;

	for (int i = 0; i < samples; i++) {
		if (now + period >= varied_at) {
			now = varied_at;
			period = tuning_timer_period(rate, g_rand_double(random));
			varied_at += tuning_timer_span(rate, g_rand_double(random));
		}
		now += period;
		hits += fmod(now, round) < round / 2;
	}
	return (double)hits / samples;
}

TEST(a_timer_keeps_step_with_no_program)
{
	static const unsigned int rates[] = { 1, 10, 50, 99, 100, 250, 333, 997, 1000, 4000 };
	static const double rounds_a_sample[] = { 1, 2, 10, 0.5, 0.99, 1.01, 1.04 };
	g_autoptr(GRand) random = g_rand_new_with_seed(94);

	for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
		for (size_t k = 0; k < G_N_ELEMENTS(rounds_a_sample); k++) {
			double round = NS_PER_S / (rates[i] * rounds_a_sample[k]);
			double share = share_in_first_half(rates[i], round,
							   MAX(30 * rates[i], 3000), random);

			if (fabs(share - 0.5) > 0.05)
				fail_msg("%.2f at %u Hz, with %g rounds a sample", share, rates[i],
					 rounds_a_sample[k]);
		}
	}
}

TEST(a_timer_stays_near_its_rate)
{
	assert_in_range(tuning_timer_period(100, 0), 9399999, 9400000);
	assert_in_range(tuning_timer_period(100, 0.5), 10199999, 10200000);
	assert_in_range(tuning_timer_period(1000, 1), 1014999, 1015000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_small_error_is_left_and_a_large_one_corrected),
		cmocka_unit_test(a_silent_second_shortens_the_period_gently_and_not_past_its_floor),
		cmocka_unit_test(a_burst_lengthens_it_no_further_than_a_counter_holds),
		cmocka_unit_test(any_steady_load_settles_near_the_rate_within_a_few_seconds),
		cmocka_unit_test(a_tuned_period_shares_no_factor_with_a_short_loop),
		cmocka_unit_test(a_cpu_keeps_nearly_all_its_events_however_quiet_and_at_any_rate),
		cmocka_unit_test(a_timer_keeps_step_with_no_program),
		cmocka_unit_test(a_timer_stays_near_its_rate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
