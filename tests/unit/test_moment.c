#include <errno.h>
#include <glib.h>

#include "common/clock.h"
#include "common/moment.h"
#include "unit.h"

#define NOW INT64_C(1772375400) /* 2026-03-01 14:30 UTC, and 15:30 in the zone below */
#define CENTRAL_EUROPE "CET-1CEST,M3.5.0,M10.5.0/3"

static void expect(const char *text, int64_t seconds)
{
	int64_t ns = 0;

	if (moment_parse(text, NOW * NS_PER_S, &ns) || ns != seconds * NS_PER_S)
		fail_msg("'%s' is off by %.0f s", text, (double)ns / NS_PER_S - seconds);
}

TEST(durations_count_back)
{
	expect("now", NOW);
	expect("90s", NOW - 90);
	expect("-10m", NOW - 600);
	expect("2h ago", NOW - 7200);
	expect(" 2 Hours  Ago ", NOW - 7200);
	expect("5000w", 0);
}

TEST(days_and_clocks_are_local)
{
	expect("15:30", NOW);
	expect("3:30 PM", NOW);
	expect("12am", NOW - 55800);
	expect("today", NOW - 55800);
	expect("yesterday", NOW - 55800 - 86400);
	expect("Yesterday 15:30", NOW - 86400);
	expect("2026-03-01 15:30", NOW);
	expect("2026/3/1 15:30:07", NOW + 7);
	expect("2026-03-01", NOW - 55800);
	expect("2026-07-01 16:30", NOW + 122 * 86400);
	assert_string_equal(moment_format(NOW).text, "2026-03-01 15:30:00");
	assert_string_equal(moment_format_zoned(NOW).text, "2026-03-01 15:30:00 CET");
}

TEST(zones_and_epochs_are_exact)
{
	int64_t ns;

	expect("2026-03-01T14:30:00Z", NOW);
	expect("2026-03-01t09:00:00-05:30", NOW);
	expect("2026-03-01 16:30:00 +0200", NOW);
	expect("14:30 UTC", NOW);
	expect("2026-10-25T02:30:00+02:00", 1792888200);
	expect("@1772375400", NOW);
	assert_int_equal(moment_parse("@1772375400.000000001", 0, &ns), 0);
	assert_int_equal(ns, NOW * NS_PER_S + 1);
}

TEST(the_ambiguous_and_the_impossible_are_refused)
{
	g_auto(GStrv) refused = g_strsplit(
		"|whenever|ago|90|1772375400|01/02/2026|2026-02-29|2026-13-01|2026-03/01|24:00|"
		"14:60|13pm|14:3|2026-03-29 02:30|2026-10-25 02:30|@|@-1|@1x|@99999999999999999999|"
		"9999-01-01|2026-03-01 14:30 EST|2026-03-0114:30|today-1|14:30+25:00",
		"|", -1);
	int64_t ns;

	for (char **text = refused; *text; text++)
		if (moment_parse(*text, NOW * NS_PER_S, &ns) != -EINVAL)
			fail_msg("'%s' was accepted", *text);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_count_back),
		cmocka_unit_test(days_and_clocks_are_local),
		cmocka_unit_test(zones_and_epochs_are_exact),
		cmocka_unit_test(the_ambiguous_and_the_impossible_are_refused),
	};

	g_setenv("TZ", CENTRAL_EUROPE, TRUE);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
