#include "collect/governor.h"

#include <glib.h>

#include "tests/unit/unit.h"

#define MINUTE 60
#define HOUR 3600
#define DAY 86400

/* What a load costs with nothing thinned, in percent of the host's CPUs. */
struct load {
	double fixed, samples, stacks;
	int write_every; /* if set, half of the cost is the daemon's, once in this many seconds */
};

struct outcome {
	double percent; /* the mean cost */
	int moves;
	int first_move; /* in seconds; 0 if there was none */
};

static struct governor governor_for(double percent, unsigned int rate)
{
	struct governor governor;

	governor_init(&governor, &(struct governor_setup){ percent / 100, rate, true, true, 10 });
	return governor;
}

static struct outcome run(struct governor *governor, struct load load, int seconds)
{
	struct outcome outcome = { 0 };
	double unwritten = 0;

	for (int second = 1; second <= seconds; second++) {
		unsigned int steps = governor->steps;
		double cost = load.fixed +
			      (load.samples + load.stacks / governor_stacks_one_in(governor)) *
				      governor_rate(governor) / governor->setup.rate;
		struct sampling_cost parts = { 0 };

		if (load.write_every) {
			cost /= 2;
			unwritten += cost;
			if (second % load.write_every == 0) {
				parts.daemon = unwritten / 100;
				unwritten = 0;
			}
		}
		parts.bpf = cost / 100;
		governor_update(governor, &parts, 1);
		outcome.percent += 100 * (parts.bpf + parts.daemon) / seconds;
		if (governor->steps != steps && !outcome.moves++)
			outcome.first_move = second;
	}
	return outcome;
}

TEST(a_burst_is_not_thinned_but_a_lasting_excess_is)
{
	struct governor governor = governor_for(1, 997);
	struct load heavy = { .samples = 2, .stacks = 7 };

	assert_int_equal(run(&governor, heavy, 2 * MINUTE).moves, 0);
	assert_int_equal(run(&governor, (struct load){ .samples = 0.2 }, 30 * MINUTE).moves, 0);
	assert_in_range(run(&governor, heavy, 5 * MINUTE).first_move, 145, 155);
	assert_true(run(&governor, heavy, HOUR).percent <= 1);
}

TEST(a_load_just_under_the_limit_is_left_alone)
{
	struct governor governor = governor_for(0.05, 99);

	assert_int_equal(
		run(&governor, (struct load){ .stacks = 0.049, .write_every = 10 }, DAY).moves, 0);
}

TEST(a_small_limit_shows_within_seconds)
{
	struct governor governor = governor_for(0.05, 997);
	struct load load = { .samples = 0.3, .stacks = 0.5 };

	assert_in_range(run(&governor, load, 15).first_move, 1, 3);
	assert_true(run(&governor, load, MINUTE).percent <= 0.05);
}

TEST(stacks_give_way_before_the_rate_and_no_further_than_needed)
{
	struct governor governor = governor_for(1, 99);

	run(&governor, (struct load){ .samples = 0.3, .stacks = 2 }, HOUR);
	assert_int_equal(governor_stacks_one_in(&governor), 4);
	assert_int_equal(governor_rate(&governor), 99);
	run(&governor, (struct load){ .samples = 1.6, .stacks = 2 }, HOUR);
	assert_int_equal(governor_stacks_one_in(&governor), 16);
	assert_int_equal(governor_rate(&governor), 49);
	assert_false(governor.is_stuck);
}

TEST(writing_the_samples_from_before_a_step_brings_no_further_step)
{
	for (int size = 20; size <= 30; size++) {
		struct governor governor = governor_for(1, 4000);
		struct load load = { .samples = 0.4, .stacks = size / 4.0, .write_every = 10 };

		for (int i = 0; i < 60; i++) {
			run(&governor, load, 10);
			assert_int_equal(governor_rate(&governor), 4000);
		}
		assert_true(governor.steps > 0);
	}
}

TEST(work_for_users_counts_for_no_more_than_bpfs_time)
{
	struct governor governor = governor_for(1, 99);

	for (int second = 0; second < HOUR; second++)
		governor_update(&governor, &(struct sampling_cost){ 0.004, 0.5, true }, 1);
	assert_int_equal(governor.steps, 0);
	for (int second = 0; second < MINUTE; second++)
		governor_update(&governor, &(struct sampling_cost){ 0.004, 0.5, false }, 1);
	assert_true(governor.steps > 0);
}

TEST(thinning_has_floors)
{
	static const struct {
		struct governor_setup setup;
		unsigned int one_in, rate;
	} cases[] = {
		{ { 0.01, 50000, true, true, 10 }, 16, 9 }, { { 0.01, 99, false, true, 10 }, 1, 9 },
		{ { 0.01, 99, true, false, 10 }, 16, 99 },  { { 0.01, 2, true, true, 10 }, 16, 2 },
		{ { 0.01, 99, false, false, 10 }, 1, 99 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct governor governor;

		governor_init(&governor, &cases[i].setup);
		run(&governor, (struct load){ .fixed = 30 }, MINUTE);
		assert_int_equal(governor_stacks_one_in(&governor), cases[i].one_in);
		assert_int_equal(governor_rate(&governor), cases[i].rate);
		assert_true(governor.is_stuck);
		run(&governor, (struct load){ 0 }, 20);
		assert_int_equal(governor.steps, 0);
		assert_false(governor.is_stuck);
	}
}

TEST(a_steady_load_settles_under_the_limit)
{
	for (int size = 11; size < 400; size += size / 5) {
		for (int quarters = 0; quarters <= 4; quarters++) {
			struct governor governor = governor_for(1, 997);
			struct load load = { .samples = size * (4 - quarters) / 40.0,
					     .stacks = size * quarters / 40.0,
					     .write_every = quarters % 2 ? 10 : MINUTE };
			struct outcome later;

			run(&governor, load, 2 * DAY);
			later = run(&governor, load, DAY);
			assert_int_equal(later.moves, 0);
			assert_in_range(later.percent * 100, 39, 100);
		}
	}
}

TEST(steps_that_save_little_are_taken_back_too)
{
	struct governor governor = governor_for(1, 99);

	run(&governor, (struct load){ .samples = 5, .stacks = 5 }, 5 * MINUTE);
	assert_true(governor_rate(&governor) < 99);
	run(&governor, (struct load){ .samples = 0.6, .stacks = 0.1 }, 2 * HOUR);
	assert_int_equal(governor.steps, 0);
}

TEST(a_load_that_comes_and_goes_is_not_chased)
{
	struct governor governor = governor_for(0.1, 99);
	int moves = 0;

	for (int minute = 0; minute < 120; minute++) {
		int now = run(&governor, (struct load){ .stacks = 0.7 }, 30).moves +
			  run(&governor, (struct load){ .stacks = 0.01 }, 30).moves;

		moves += minute < 60 ? 0 : now;
	}
	assert_in_range(moves, 0, 12);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_burst_is_not_thinned_but_a_lasting_excess_is),
		cmocka_unit_test(a_load_just_under_the_limit_is_left_alone),
		cmocka_unit_test(a_small_limit_shows_within_seconds),
		cmocka_unit_test(stacks_give_way_before_the_rate_and_no_further_than_needed),
		cmocka_unit_test(writing_the_samples_from_before_a_step_brings_no_further_step),
		cmocka_unit_test(work_for_users_counts_for_no_more_than_bpfs_time),
		cmocka_unit_test(thinning_has_floors),
		cmocka_unit_test(a_steady_load_settles_under_the_limit),
		cmocka_unit_test(steps_that_save_little_are_taken_back_too),
		cmocka_unit_test(a_load_that_comes_and_goes_is_not_chased),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
