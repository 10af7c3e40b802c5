/* Tiers, caps and corrections, through the real store and the real reports. */
#include "common/clock.h"
#include "tests/unit/history_rig.h"
#include "tests/unit/unit.h"

#define MINUTE (60 * NS_PER_S)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define ROOMY (256 << 20)

static const struct rig_load light = {
	.samples = 20, .services = 5, .functions = 50, .newcomers = 2
};

static void assert_totals_hold(struct rig *rig)
{
	static const char *const keys[] = { "process,symbol", "comm",  "object",
					    "address",	      "stack", "time" };

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		assert_int_equal(rig_total(rig, keys[i], 1 * NS_PER_S), rig->samples);
	assert_int_equal(rig_sql("SELECT sum(samples) FROM samples"), rig->samples);
	assert_int_equal(rig_sql("SELECT count(*) FROM histogram WHERE samples <= 0"), 0);
}

static json_object *ask(struct rig *rig, const char *params)
{
	return rig_ask(rig, query_report, params, NULL);
}

static int64_t samples_in(json_object *report)
{
	g_autoptr(json_object) owned = report;

	return json_get_int(json_get(owned, "total"), "samples");
}

TEST(rolling_up_keeps_totals_whatever_the_buckets)
{
	struct rig rig;

	rig_init(&rig, ROOMY);
	for (int round = 0; round < 12; round++) {
		for (int i = 0; i < 40; i++) {
			rig_run(&rig, 1, g_rand_int_range(rig.random, 1, 200) * NS_PER_S, &light);
			if (g_rand_int_range(rig.random, 0, 10) == 0) /* the daemon was off */
				rig.now += g_rand_int_range(rig.random, 1, 600) * MINUTE;
		}
		assert_totals_hold(&rig);
	}
	assert_int_equal(rig_sql("SELECT max(tier) FROM bucket WHERE finest"), 3);
	rig_clear(&rig);
}

TEST(what_passes_a_cap_is_folded_and_still_counted)
{
	const struct rig_load crowded = {
		.samples = 4000, .services = 100, .functions = 20000, .newcomers = 300
	};
	struct rig rig;

	rig_init(&rig, ROOMY);
	rig_run(&rig, 3, 100 * NS_PER_S, &crowded);
	rig_run(&rig, 30, 5 * MINUTE, &light);
	rig_trim(&rig, "SELECT id FROM bucket WHERE bytes > 30000", 30000);
	assert_totals_hold(&rig);
	assert_true(rig_sql("SELECT sum(samples) FROM samples WHERE other") > 0);
	assert_int_equal(samples_in(ask(&rig, "{\"comm\":\"job\",\"since\":\"1d\"}")),
			 3 * 300 + 30 * 2);
	{
		g_autoptr(json_object) report = ask(&rig, "{\"pid\":1900}");

		assert_contains(json_line(json_get(report, "notes")), "--comm 'job'");
	}
	rig_clear(&rig);
}

TEST(a_reply_says_what_it_really_covered)
{
	g_autoptr(json_object) report = NULL;
	struct rig rig;

	rig_init(&rig, ROOMY);
	rig_run(&rig, 10, MINUTE, &light);
	rig.now += 20 * MINUTE;
	rig_run(&rig, 180, MINUTE, &light);
	/* By now its first minutes are five to a bucket. */
	report = ask(&rig, "{\"since\":\"@1767225720\",\"until\":\"@1767227460\",\"by\":\"time\"}");
	assert_int_equal(json_get_int(report, "from"), 1767225600);
	assert_int_equal(json_get_int(report, "to"), 1767227700);
	assert_int_equal(json_get_int(report, "covered"), 15 * 60);
	assert_int_equal(json_get_int(report, "step"), 300);
	assert_int_equal(json_length(json_get(report, "rows")), 3);
	rig_clear(&rig);
}

static void run_to_mark(struct rig *rig, const char *name, uint32_t owner)
{
	AUTO(batch) *batch = rig_batch(rig, 7 * NS_PER_S, &light);
	struct error error;

	batch->mark = g_strdup(name);
	batch->mark_owner = owner;
	assert_int_equal(rig_store(rig, batch, &error), 0);
}

TEST(marks_keep_ranges_exact_for_days_but_do_not_multiply_buckets)
{
	struct rig rig;

	rig_init(&rig, ROOMY);
	for (int i = 0; i < 100; i++)
		run_to_mark(&rig, "a-users", 5000 + i % 3);
	run_to_mark(&rig, "before", 0);
	run_to_mark(&rig, "after", 0);
	for (int i = 0; i < 100; i++)
		run_to_mark(&rig, "another", 0);
	rig_run(&rig, 5 * 24 * 2, 30 * MINUTE, &light);
	assert_int_equal(rig_sql("SELECT tier FROM bucket WHERE finest ORDER BY start"), 2);
	assert_int_equal(samples_in(ask(&rig, "{\"since\":\"before\",\"until\":\"after\"}")), 22);
	/* The users' two, the four of trusted callers, and the rest of the hour. */
	assert_int_equal(
		rig_sql("SELECT count(*) FROM bucket WHERE tier = 2 AND start < 1767229200e9"), 7);
	rig_clear(&rig);
}

/* Takes back every sample of `old`, and gives each again under another name. */
static struct batch *rename_all(struct rig *rig, const struct batch *old)
{
	struct batch *batch = rig_batch(rig, 10 * NS_PER_S, &(struct rig_load){ 0 });

	for (guint i = 0; i < old->samples->len; i++) {
		struct sample sample = g_array_index(old->samples, struct sample, i),
			      wrong = sample;

		wrong.samples = -wrong.samples;
		wrong.value = -wrong.value;
		batch_add(batch, &wrong);
		sample.leaf = (struct frame){ rig->jit, 64 };
		batch_add(batch, &sample);
	}
	return batch;
}

TEST(a_late_name_reaches_stored_and_folded_buckets)
{
	const char *renamed = "{\"by\":\"address\",\"until\":\"@1767225900\"}";
	AUTO(batch) *first = NULL;
	AUTO(batch) *late = NULL;
	struct error error;
	struct rig rig;

	rig_init(&rig, ROOMY);
	first = rig_batch(&rig, 5 * MINUTE, &(struct rig_load){ 5000, 20, 20000, 500 });
	assert_int_equal(rig_store(&rig, first, &error), 0);
	late = rename_all(&rig, first);
	for (int stored = 0; stored < 2; stored++) {
		g_autoptr(json_object) report = rig_ask(&rig, query_report, renamed, late);
		json_object *rows = json_get(report, "rows");

		assert_int_equal(json_length(rows), 1);
		assert_int_equal(json_get_int(json_object_array_get_idx(rows, 0), "samples"), 5500);
		assert_int_equal(rig_store(&rig, late, &error), 0);
	}
	rig_run(&rig, 30, 5 * MINUTE, &light);
	assert_totals_hold(&rig);
	rig_clear(&rig);
}

TEST(a_sealed_hour_takes_no_late_name_and_no_later_sample)
{
	const char *first_rows = "SELECT sum(symbol_id * samples) FROM histogram WHERE bucket_id = "
				 "(SELECT min(id) FROM bucket WHERE tier = 2)";
	AUTO(batch) *first = NULL, *late = NULL;
	struct error error;
	struct rig rig;
	int64_t sealed;

	rig_init(&rig, ROOMY);
	first = rig_batch(&rig, MINUTE, &light);
	assert_int_equal(rig_store(&rig, first, &error), 0);
	assert_int_equal(store_seal(rig.store, rig.now, &error), 0);
	sealed = rig_sql(first_rows);
	assert_true(sealed > 0);
	late = rename_all(&rig, first);
	assert_int_equal(rig_store(&rig, late, &error), 0);
	assert_int_equal(rig_reopen(&rig, &error), 0);
	rig_run(&rig, 70, MINUTE, &light);
	assert_int_equal(rig_sql(first_rows), sealed);
	assert_int_equal(rig_sql("SELECT count(*) FROM bucket WHERE tier = 2"), 2);
	assert_totals_hold(&rig);
	rig_run(&rig, 30, HOUR, &light);
	assert_int_equal(rig_sql(first_rows), sealed);
	assert_totals_hold(&rig);
	rig_clear(&rig);
}

TEST(a_step_of_the_clock_loses_nothing)
{
	static const int64_t steps[] = { -2 * HOUR, 3000 * DAY, -3000 * DAY, -20 * NS_PER_S,
					 -5 * DAY };
	struct rig rig;

	rig_init(&rig, ROOMY);
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		rig_run(&rig, 40, 4 * MINUTE, &light);
		rig.now += steps[i];
		rig_run(&rig, 3, 10 * NS_PER_S, &light);
		assert_totals_hold(&rig);
	}
	rig_clear(&rig);
}

TEST(a_year_of_churn_stays_under_the_cap)
{
	const struct rig_load churn = {
		.samples = 20, .services = 5, .functions = 200, .newcomers = 15
	};
	const uint64_t cap = 1 << 20;
	struct rig rig;

	rig_init(&rig, cap);
	for (int day = 0; day < 420; day++) {
		rig_run(&rig, 1, DAY, &churn);
		assert_in_range(store_bytes_on_disk(), 0, cap);
	}
	/* What is kept is the newest, and whole. */
	assert_int_equal(rig_total(&rig, "process,symbol", rig.now - 30 * DAY), 30 * 35);
	assert_true(rig_sql("SELECT count(*) FROM symbol") < rig.last_pid * 2 / 3);
	rig_clear(&rig);
}

TEST(an_old_process_is_whole_in_wide_buckets_and_ends_when_it_did)
{
	const struct rig_load both = { .samples = 1500, .services = 2, .functions = 20000 };
	const struct rig_load first = { .samples = 5, .services = 1, .functions = 5 };
	struct rig rig;
	int64_t ended;

	rig_init(&rig, 64 << 20);
	rig_run(&rig, 80, 12 * HOUR, &both);
	rig_run(&rig, 3, HOUR, &both);
	ended = rig.now;
	rig_run(&rig, 30, HOUR, &first);
	for (int i = 0; i < 2; i++) {
		g_autoptr(json_object) report =
			rig_ask(&rig, query_report,
				i ? "{\"pid\":2,\"since\":\"50d\"}" : "{\"pid\":2}", NULL);

		assert_int_equal(json_get_int(json_get(report, "total"), "samples"),
				 rig_sql("SELECT sum(samples) FROM samples WHERE pid = 2"));
		assert_int_equal(json_get_int(report, "to"), (i ? rig.now : ended) / NS_PER_S);
	}
	rig_clear(&rig);
}

TEST(a_busy_hour_is_added_up_before_it_ends)
{
	const struct rig_load busy = { .samples = 3000, .services = 20, .functions = 3000 };
	struct rig rig;

	rig_init(&rig, 4 << 20);
	rig_run(&rig, 8, 5 * MINUTE, &busy);
	assert_int_equal(rig_sql("SELECT count(*) FROM bucket WHERE tier = 2 AND open"), 1);
	assert_totals_hold(&rig);
	rig_run(&rig, 5, 5 * MINUTE, &busy);
	assert_int_equal(rig_sql("SELECT sum(end - start) FROM bucket WHERE tier = 2 AND NOT open"),
			 HOUR);
	assert_int_equal(rig_sql("SELECT sum(covered) FROM coverage JOIN bucket ON id = bucket_id "
				 "WHERE tier = 2 AND NOT open"),
			 HOUR);
	assert_totals_hold(&rig);
	rig_clear(&rig);
}

static bool is_named(json_object *row)
{
	return json_get(row, "symbol");
}

TEST(a_report_reads_a_parent_that_keeps_more_than_its_trimmed_children)
{
	struct rig rig;

	rig_init(&rig, ROOMY);
	rig_run(&rig, 12, 5 * MINUTE, &(struct rig_load){ 500, 2, 300, 0 });
	rig_trim(&rig, "SELECT id FROM bucket WHERE tier = 2", 1000000);
	rig_trim(&rig, "SELECT id FROM bucket WHERE tier < 2", 0);
	assert_int_equal(rig_share(&rig, "{'by':'address','limit':0}", is_named), 100);
	assert_int_equal(rig_share(&rig, "{'by':'address','limit':0,'since':'30m'}", is_named), 0);
	{
		g_autoptr(json_object) report = ask(&rig, "{'comm':'service','since':'30m'}");

		assert_contains(json_line(json_get(report, "notes")), "their user's [other]");
	}
	rig_clear(&rig);
}

static int64_t samples_of_top_function(struct rig *rig, const char *params, bool is_brief)
{
	g_autoptr(json_object) report = ask(rig, params);

	assert_int_equal(json_get_int(json_get(report, "total"), "samples"), rig->samples);
	assert_int_equal(!!strstr(json_line(json_get(report, "notes")), "larger functions"),
			 is_brief);
	JSON_FOR_EACH(row, i, json_get(report, "rows"))
		if (is_named(row))
			return json_get_int(row, "samples");
	return 0;
}

/* It is the host's hottest, but small in each of many processes. */
TEST(the_top_function_of_a_long_range_is_exact_without_reading_every_row)
{
	struct rig rig;

	rig_init(&rig, ROOMY);
	rig_run(&rig, 9, DAY, &(struct rig_load){ 2600, 900, 20000, 0 });
	assert_int_equal(rig_sql("SELECT min(abridged) FROM bucket WHERE tier = 3"), 1);
	assert_int_equal(
		samples_of_top_function(&rig, "{'by':'symbol','since':'9d'}", true),
		samples_of_top_function(&rig, "{'by':'symbol','since':'9d','limit':0}", false));
	assert_totals_hold(&rig);
	rig_clear(&rig);
}

/* They are all that a fleet's database gets. */
TEST(an_hours_rows_use_their_room_on_a_host_with_few_programs)
{
	struct rig rig;

	rig_init(&rig, ROOMY);
	rig_run(&rig, 2, 3600 * NS_PER_S, &(struct rig_load){ 60000, 4, 3000, 0 });
	assert_in_range(rig_sql("SELECT count(*) FROM histogram WHERE process_id AND bucket_id = "
				"(SELECT min(id) FROM bucket WHERE tier = 2)"),
			1000, 1500);
	assert_totals_hold(&rig);
	rig_clear(&rig);
}

TEST(history_ends_after_four_hundred_days)
{
	struct rig rig;

	rig_init(&rig, ROOMY);
	rig_run(&rig, 410, DAY, &(struct rig_load){ .newcomers = 1 });
	assert_int_equal(rig_total(&rig, "process", 1 * NS_PER_S), 400);
	assert_int_equal(rig_sql("SELECT count(*) FROM process"), 400);
	rig_clear(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rolling_up_keeps_totals_whatever_the_buckets),
		cmocka_unit_test(what_passes_a_cap_is_folded_and_still_counted),
		cmocka_unit_test(a_reply_says_what_it_really_covered),
		cmocka_unit_test(marks_keep_ranges_exact_for_days_but_do_not_multiply_buckets),
		cmocka_unit_test(a_late_name_reaches_stored_and_folded_buckets),
		cmocka_unit_test(a_sealed_hour_takes_no_late_name_and_no_later_sample),
		cmocka_unit_test(a_step_of_the_clock_loses_nothing),
		cmocka_unit_test(a_year_of_churn_stays_under_the_cap),
		cmocka_unit_test(an_old_process_is_whole_in_wide_buckets_and_ends_when_it_did),
		cmocka_unit_test(a_busy_hour_is_added_up_before_it_ends),
		cmocka_unit_test(a_report_reads_a_parent_that_keeps_more_than_its_trimmed_children),
		cmocka_unit_test(
			the_top_function_of_a_long_range_is_exact_without_reading_every_row),
		cmocka_unit_test(an_hours_rows_use_their_room_on_a_host_with_few_programs),
		cmocka_unit_test(history_ends_after_four_hundred_days),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
