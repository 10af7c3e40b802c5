#include <errno.h>
#include <glib.h>

#include "common/clock.h"
#include "common/spelling.h"
#include "common/units.h"
#include "unit.h"

static int64_t duration(const char *text)
{
	int64_t ns;
	int result = units_parse_duration(text, &ns);

	return result ? result : ns;
}

static int64_t size(const char *text)
{
	uint64_t bytes;
	int result = units_parse_size(text, &bytes);

	return result ? result : (int64_t)bytes;
}

TEST(durations_are_read_as_typed)
{
	const char *const ninety[] = {
		"90", "90s", " 90 Seconds ", "1.5m", "1m30s", "1 min 30 sec"
	};
	const char *const wrong[] = {
		"", "s", "-1s", "1h30", "1 000s", "1,5m", "1e3", "5 lunches"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(ninety); i++)
		assert_int_equal(duration(ninety[i]), 90 * NS_PER_S);
	for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
		assert_int_equal(duration(wrong[i]), -EINVAL);
	assert_int_equal(duration(".1s"), 100 * NS_PER_MS);
	assert_int_equal(duration("99999999999999999999s"), -ERANGE);
	assert_int_equal(duration("10000w 10000w"), -ERANGE);
}

TEST(sizes_are_read_as_typed)
{
	const char *const same[] = { "64M", "64 MiB", "64mb", "65536K", "0.0625G", "67108864" };

	for (size_t i = 0; i < G_N_ELEMENTS(same); i++)
		assert_int_equal(size(same[i]), 64 << 20);
	assert_int_equal(size("1,5G"), -EINVAL);
	assert_int_equal(size("1G 1M"), -EINVAL);
	assert_int_equal(size("99999999T"), -ERANGE);
}

TEST(exact_forms_read_back)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int i = 0; i < 2000; i++) {
		int64_t number = g_rand_int_range(random, 0, 5000);
		int64_t bytes = number << g_rand_int_range(random, 0, 45);
		int64_t ns = number * (i % 2 ? NS_PER_S : 1000);

		assert_int_equal(size(units_exact_size(bytes).text), bytes);
		assert_int_equal(duration(units_exact_duration(ns).text), ns);
	}
}

TEST(rounding_carries_into_the_next_unit)
{
	assert_string_equal(units_value(999, "misses").text, "999");
	assert_string_equal(units_value(999600, "misses").text, "1.00M");
	assert_string_equal(units_value(12345, "misses").text, "12.3k");
	assert_string_equal(units_duration(999.7e6).text, "1.00 s");
	assert_string_equal(units_duration(3599.7e9).text, "1h 00m");
	assert_string_equal(units_duration(-125e9).text, "-2m 05s");
	assert_string_equal(units_size(1536 * 1024).text, "1.50 MiB");
	assert_string_equal(units_percent(0.0001).text, "<0.1%");
	assert_string_equal(units_percent(0).text, "0.0%");
}

static const char *closest(const char *typed)
{
	const char *const known[] = { "max-disk", "rate", "state-dir", "stacks" };
	struct spelling guess = { .typed = typed };

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		spelling_consider(&guess, known[i]);
	return guess.closest;
}

TEST(only_near_words_are_suggested)
{
	assert_string_equal(closest("max-dsk"), "max-disk");
	assert_string_equal(closest("RTAE"), "rate");
	assert_string_equal(closest("state"), "state-dir");
	assert_null(closest("colour"));
	assert_null(closest(""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_are_read_as_typed),
		cmocka_unit_test(sizes_are_read_as_typed),
		cmocka_unit_test(exact_forms_read_back),
		cmocka_unit_test(rounding_carries_into_the_next_unit),
		cmocka_unit_test(only_near_words_are_suggested),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
