#include "common/clock.h"
#include "perf/loss_accounting.h"
#include "tests/unit/unit.h"

#include <glib.h>

#define SECOND NS_PER_S
#define PERIOD 1000

static struct usage first_second(struct sampled_reading reading)
{
	struct loss_account account = { 0 };
	struct usage usage = { 0 };

	loss_account_advance(&account, &reading, 0, &usage);
	return usage;
}

static void assert_scaled(struct usage usage, double scale, double coverage)
{
	assert_float_equal(usage_scale(&usage), scale, 1e-4);
	assert_float_equal(usage_watched(&usage) / usage_scale(&usage), coverage, 1e-4);
}

TEST(time_off_the_counter_or_throttled_is_made_up_for)
{
	assert_scaled(first_second((struct sampled_reading){ 100, SECOND, SECOND, 0, 0, 0 }), 1, 1);
	assert_scaled(first_second((struct sampled_reading){ 100, SECOND, SECOND / 4, 0, 0, 0 }), 4,
		      0.25);
	assert_scaled(first_second((struct sampled_reading){ 100, SECOND, SECOND, 100, 100, 100 }),
		      2, 0.5);
	assert_scaled(
		first_second((struct sampled_reading){ 100, SECOND, SECOND / 2, 100, 100, 100 }), 4,
		0.25);
}

TEST(throttling_scales_only_the_events_of_throttled_ticks)
{
	/* All 100 came in ticks that ran for a tenth of their time, however few those were. */
	assert_scaled(first_second((struct sampled_reading){ 100, SECOND, SECOND, 100, 150, 1350 }),
		      10, 0.1);
	/* Only 10 of them did. */
	assert_scaled(first_second((struct sampled_reading){ 100, SECOND, SECOND, 100, 10, 90 }),
		      1.9, 1 / 1.9);
}

TEST(an_event_that_never_had_a_counter_covers_nothing)
{
	assert_scaled(first_second((struct sampled_reading){ 0, SECOND, 0, 0, 0, 0 }), 1, 0);
}

TEST(a_closed_event_covers_nothing)
{
	assert_scaled(first_second((struct sampled_reading){ 0 }), 1, 0);
}

TEST(the_scale_is_that_of_the_last_interval_alone)
{
	struct loss_account account = { .last = { 1000000, 100 * SECOND, 100 * SECOND, 0, 0, 0 } };
	struct sampled_reading now = { 1000100, 102 * SECOND, 101 * SECOND, 0, 0, 0 };
	struct usage usage = { 0 };

	loss_account_advance(&account, &now, 0, &usage);
	assert_scaled(usage, 2, 0.5);
	assert_int_equal(usage.count, 100);
}

TEST(idle_cpus_do_not_hide_a_throttled_one)
{
	struct usage usage =
		first_second((struct sampled_reading){ 1000, SECOND, SECOND, 1000, 1000, 1000 });

	for (int cpu = 1; cpu < 256; cpu++)
		loss_account_advance(&(struct loss_account){ 0 },
				     &(struct sampled_reading){ 0, SECOND, SECOND, 0, 0, 0 }, 0,
				     &usage);
	assert_scaled(usage, 2, 0.5);
}

TEST(a_starved_cpu_lowers_coverage_but_not_the_scale)
{
	struct usage usage =
		first_second((struct sampled_reading){ 1000, SECOND, SECOND, 0, 0, 0 });

	loss_account_advance(&(struct loss_account){ 0 },
			     &(struct sampled_reading){ 0, SECOND, 0, 0, 0, 0 }, 0, &usage);
	assert_scaled(usage, 1, 0.5);
}

TEST(a_cpu_that_came_online_unwatched_lowers_coverage)
{
	struct usage sum = first_second((struct sampled_reading){ 1000, SECOND, SECOND, 0, 0, 0 });
	struct usage late =
		first_second((struct sampled_reading){ 10, SECOND / 2, SECOND / 2, 0, 0, 0 });

	usage_add_gap(&late, SECOND);
	usage_add(&sum, &late);
	assert_scaled(sum, 1, 0.75);
}

/* A counter whose samples are dropped at random, read at moments that race with a sample. */
static void reconcile(uint32_t seed, double drop_chance)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct loss_account account = { 0 };
	struct usage usage = { 0 };
	struct sampled_reading now = { 0 };
	uint64_t overflows = 0, dropped = 0;

	for (int second = 0; second < 500; second++) {
		now.count += g_rand_int_range(random, 0, 20 * PERIOD);
		for (uint64_t ended = now.count / PERIOD + g_rand_boolean(random);
		     overflows < ended; overflows++) {
			bool drop = g_rand_double(random) < drop_chance;

			dropped += drop;
			now.sampled += drop ? 0 : PERIOD;
		}
		loss_account_advance(&account, &now, PERIOD, &usage);
		assert_true(usage.lost <= dropped);
	}
	assert_true(usage.lost + 2 >= dropped);
}

TEST(silent_drops_are_found_and_none_is_invented)
{
	for (uint32_t seed = 0; seed < 20; seed++) {
		reconcile(seed, 0);
		reconcile(seed, 0.001);
		reconcile(seed, 0.3);
	}
}

TEST(periods_cut_short_by_a_retune_are_not_lost)
{
	struct loss_account account = { 0 };
	struct usage usage = { 0 };
	struct sampled_reading now = { 0 };

	for (int retune = 0; retune < 10; retune++) {
		now.count += PERIOD - 1;
		loss_account_advance(&account, &now, PERIOD, &usage);
		loss_account_restart_period(&account);
	}
	assert_int_equal(usage.lost, 0);
}

TEST(an_event_is_dead_only_after_real_work_and_until_it_counts)
{
	struct usage silent = first_second((struct sampled_reading){ 0, SECOND, SECOND, 0, 0, 0 });
	struct usage starved = first_second((struct sampled_reading){ 0, SECOND, 0, 0, 0, 0 });
	struct usage counting =
		first_second((struct sampled_reading){ 1, SECOND, SECOND, 0, 0, 0 });
	struct liveness_watch watch = { 0 };

	for (int second = 0; second < 100; second++) {
		assert_int_equal(liveness_update(&watch, &silent, 0), LIVENESS_UNPROVEN);
		assert_int_equal(liveness_update(&watch, &starved, SECOND), LIVENESS_UNPROVEN);
	}
	assert_int_equal(liveness_update(&watch, &silent, SECOND), LIVENESS_DEAD);
	assert_int_equal(liveness_update(&watch, &counting, SECOND), LIVENESS_ALIVE);
	assert_int_equal(liveness_update(&watch, &silent, 10 * SECOND), LIVENESS_ALIVE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(time_off_the_counter_or_throttled_is_made_up_for),
		cmocka_unit_test(throttling_scales_only_the_events_of_throttled_ticks),
		cmocka_unit_test(an_event_that_never_had_a_counter_covers_nothing),
		cmocka_unit_test(a_closed_event_covers_nothing),
		cmocka_unit_test(the_scale_is_that_of_the_last_interval_alone),
		cmocka_unit_test(idle_cpus_do_not_hide_a_throttled_one),
		cmocka_unit_test(a_starved_cpu_lowers_coverage_but_not_the_scale),
		cmocka_unit_test(a_cpu_that_came_online_unwatched_lowers_coverage),
		cmocka_unit_test(silent_drops_are_found_and_none_is_invented),
		cmocka_unit_test(periods_cut_short_by_a_retune_are_not_lost),
		cmocka_unit_test(an_event_is_dead_only_after_real_work_and_until_it_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
