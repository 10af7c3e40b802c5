/* Made-up addresses through the real sketch, and the verdict that comes of them. */
#include <glib.h>

#include "mem_wait/judge/wait_verdict.h"
#include "tests/unit/unit.h"

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define HEAP UINT64_C(0x7f0000000000)
#define PERIOD_NS 10000000
/* What a site that takes a fifth of a CPU gets in a second, at the default rate. */
#define PROBES_A_SECOND 20

struct site {
	struct recipe recipe;
	struct sketch sketch;
	struct wait_evidence history;
	uint64_t draws;
	uint64_t position;
	bool ending;
	bool crowded; /* by the far accesses of other sites */
	uint16_t thread_history;
};

typedef uint64_t (*address_source)(struct site *site, uint64_t size);

static uint64_t draw(struct site *site, uint64_t below)
{
	return scramble(++site->draws) % below;
}

static double watch(struct site *site, int seconds, address_source source, uint64_t size)
{
	while (seconds--) {
		struct wait_evidence fresh = { 0 };

		for (int i = 0; i < PROBES_A_SECOND; i++) {
			struct probe probe = { .address = HEAP + source(site, size),
					       .elapsed_ns = PERIOD_NS,
					       .cache_lines = MIB / CACHE_LINE,
					       .ending = site->ending,
					       .thread_history = site->crowded
									 ? UINT16_MAX
									 : site->thread_history };

			sketch_add(&site->sketch, &site->recipe, &probe);
			site->thread_history = probe.thread_history;
		}
		wait_evidence_add(&fresh, &site->sketch.evidence);
		site->sketch.evidence = (struct evidence){ 0 };
		wait_evidence_merge(&site->history, &fresh);
	}
	return wait_share(&site->history, &site->recipe.shape);
}

/* The mean verdict after ten seconds, over several seeds. */
static int percent(struct site site, address_source source, uint64_t size)
{
	double sum = 0;

	for (uint64_t seed = 0; seed < 20; seed++) {
		struct site copy = site;

		copy.draws = seed << 32;
		sum += watch(&copy, 10, source, size);
	}
	return (int)(sum * 100 / 20 + 0.5);
}

static const struct site plain;
static const struct site counted_words = {
	.recipe = { .shape = { PATTERN_STRIDED, .stride = 8, .counted = true }, .width = 8 },
};

static uint64_t anywhere(struct site *site, uint64_t size)
{
	return draw(site, size) & ~7;
}

static uint64_t four_buffers(struct site *site, uint64_t size)
{
	uint64_t buffer = draw(site, 4);

	return buffer * 1000 * MIB + anywhere(site, size);
}

static uint64_t scattered_lines(struct site *site, uint64_t count)
{
	return scramble(draw(site, count)) % (1000 * MIB);
}

static uint64_t half_on_one_line(struct site *site, uint64_t size)
{
	return draw(site, 2) ? 0 : anywhere(site, size);
}

/* As when the hypervisor takes the CPU away, and the next sample is due as soon as it is back. */
static uint64_t sometimes_with_no_progress(struct site *site, uint64_t size)
{
	return site->position = draw(site, 10) ? anywhere(site, size) : site->position;
}

static uint64_t scan(struct site *site, uint64_t bytes_a_probe)
{
	return site->position += bytes_a_probe + anywhere(site, bytes_a_probe / 50);
}

static uint64_t scan_by_lines(struct site *site, uint64_t bytes_a_probe)
{
	return scan(site, bytes_a_probe) & ~(CACHE_LINE - 1);
}

static uint64_t scan_that_starts_over(struct site *site, uint64_t size)
{
	return scan(site, 5 * MIB) % size;
}

static uint64_t scans_of_any_length(struct site *site, uint64_t bytes_a_probe)
{
	if (draw(site, 10) < 3)
		site->position = 0;
	return site->position += anywhere(site, 2 * bytes_a_probe);
}

static uint64_t scan_that_stalls(struct site *site, uint64_t percent_stalled)
{
	return draw(site, 100) < percent_stalled ? scan_by_lines(site, 50 * MIB)
						 : scan(site, 50 * MIB);
}

TEST(random_access_waits_once_it_outgrows_the_cache)
{
	assert_int_equal(percent(plain, anywhere, 8 * KIB), 0);
	assert_int_equal(percent(plain, anywhere, 700 * KIB), 0);
	assert_in_range(percent(plain, anywhere, 4 * MIB), 70, 100);
	assert_in_range(percent(plain, anywhere, 512 * MIB), 99, 100);
}

TEST(less_fits_beside_other_sites_that_miss)
{
	assert_in_range(percent((struct site){ .crowded = true }, anywhere, MIB), 70, 100);
	assert_int_equal(percent((struct site){ .crowded = true }, anywhere, 128 * KIB), 0);
}

TEST(small_sets_far_apart_do_not_wait)
{
	assert_in_range(percent(plain, four_buffers, 150 * KIB), 0, 2);
	assert_int_equal(percent(plain, scattered_lines, 20), 0);
	assert_int_equal(percent(plain, scattered_lines, 500), 0);
	assert_in_range(percent(plain, scattered_lines, 2000), 0, 10);
	assert_in_range(percent(plain, scattered_lines, 100000), 95, 100);
}

TEST(a_mix_of_near_and_far_keeps_its_ratio)
{
	assert_in_range(percent(plain, half_on_one_line, 512 * MIB), 43, 57);
}

TEST(two_samples_of_one_access_do_not_make_a_wide_set_look_small)
{
	assert_in_range(percent(plain, sometimes_with_no_progress, 512 * MIB), 90, 100);
}

TEST(a_slow_scan_is_hidden_and_a_fast_one_is_not)
{
	assert_int_equal(percent(plain, scan, 5 * MIB), 0);
	assert_int_equal(percent(plain, scan_by_lines, 5 * MIB), 0);
	assert_int_equal(percent(plain, scan_that_starts_over, 12 * MIB), 0);
	assert_in_range(percent(plain, scans_of_any_length, 5 * MIB), 0, 15);
	assert_in_range(percent(plain, scan, 35 * MIB), 0, 10);
	assert_int_equal(percent(plain, scan_by_lines, 35 * MIB), 100);
	assert_int_equal(percent(plain, scan, 100 * MIB), 100);
}

TEST(a_strided_loop_waits_as_much_as_it_lingers_on_new_lines)
{
	assert_in_range(percent(counted_words, scan_that_stalls, 0), 0, 2);
	assert_in_range(percent(counted_words, scan_that_stalls, 50), 42, 55);
	assert_int_equal(percent(counted_words, scan_that_stalls, 100), 100);
}

TEST(short_runs_at_scattered_places_wait_and_long_ones_do_not)
{
	struct site short_runs = counted_words;

	short_runs.ending = true;
	assert_in_range(percent(short_runs, anywhere, 512 * MIB), 99, 100);
	assert_in_range(percent(counted_words, anywhere, 512 * MIB), 0, 2);
}

TEST(a_verdict_comes_in_seconds_and_follows_a_change_of_phase)
{
	struct site site = plain;

	assert_int_equal(wait_confidence(&site.history), WAIT_UNKNOWN);
	watch(&site, 1, anywhere, 512 * MIB);
	assert_int_equal(wait_confidence(&site.history), WAIT_LIKELY);
	assert_true(watch(&site, 5, anywhere, 512 * MIB) > 0.95);
	assert_int_equal(wait_confidence(&site.history), WAIT_SURE);
	assert_true(watch(&site, 8, anywhere, 500 * KIB) < 0.05);
	assert_true(watch(&site, 8, anywhere, 512 * MIB) > 0.95);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_access_waits_once_it_outgrows_the_cache),
		cmocka_unit_test(less_fits_beside_other_sites_that_miss),
		cmocka_unit_test(small_sets_far_apart_do_not_wait),
		cmocka_unit_test(a_mix_of_near_and_far_keeps_its_ratio),
		cmocka_unit_test(two_samples_of_one_access_do_not_make_a_wide_set_look_small),
		cmocka_unit_test(a_slow_scan_is_hidden_and_a_fast_one_is_not),
		cmocka_unit_test(a_strided_loop_waits_as_much_as_it_lingers_on_new_lines),
		cmocka_unit_test(short_runs_at_scattered_places_wait_and_long_ones_do_not),
		cmocka_unit_test(a_verdict_comes_in_seconds_and_follows_a_change_of_phase),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
