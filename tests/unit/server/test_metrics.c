#include "common/clock.h"
#include "common/containers.h"
#include "config/address.h"
#include "metrics/exposition.h"
#include "metrics/series.h"
#include "metrics/tally.h"
#include "model/event.h"
#include "pmu/pmu.h"
#include "tests/unit/unit.h"

static int64_t shown(struct series_table *table, const char *labels, int64_t now)
{
	g_autoptr(GPtrArray) hottest = series_table_hottest(table, now);

	ARRAY_FOR_EACH(const struct series, series, i, hottest)
		if (g_str_equal(series->labels, labels))
			return series->shown;
	return -1;
}

TEST(a_series_returns_with_what_it_counted_meanwhile)
{
	struct series_table *table = series_table_create(1, 8);

	series_table_add(table, "a", 10, 0);
	assert_int_equal(shown(table, "a", 0), 10);
	series_table_add(table, "b", 15, 0);
	assert_int_equal(shown(table, "b", 0), -1); /* not by enough to take the place */
	series_table_add(table, "b", 85, 0);
	series_table_add(table, "a", 5, 0);
	assert_int_equal(shown(table, "a", 0), -1);
	series_table_add(table, "a", 20, 3000 * NS_PER_S);
	assert_int_equal(shown(table, "a", 3000 * NS_PER_S), 35);
	assert_int_equal(shown(table, "a", 7000 * NS_PER_S), -1);
	series_table_destroy(table);
}

TEST(a_correction_is_paid_off_before_the_series_grows_again)
{
	struct series_table *table = series_table_create(4, 8);

	series_table_add(table, "a", 10, 0);
	assert_int_equal(shown(table, "a", 0), 10);
	series_table_add(table, "a", -4, 0);
	assert_int_equal(shown(table, "a", 0), 10);
	series_table_add(table, "a", 5, 0);
	assert_int_equal(shown(table, "a", 0), 11);
	series_table_add(table, "a", -11, 0);
	assert_int_equal(shown(table, "a", 0), -1);
	series_table_destroy(table);
}

TEST(no_series_runs_backwards_under_churn)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(8);
	struct series_table *table = series_table_create(5, 16);
	int64_t last[200] = { 0 };
	int returns = 0;

	for (int64_t now = 0; now < 20000 * NS_PER_S; now += 10 * NS_PER_S) {
		g_autoptr(GPtrArray) hottest = NULL;

		for (int i = 0; i < 6; i++) {
			char labels[8];

			g_snprintf(labels, sizeof(labels), "%d", g_rand_int_range(random, 0, 200));
			series_table_add(table, labels, g_rand_int_range(random, -200, 1000), now);
		}
		hottest = series_table_hottest(table, now);
		assert_in_range(hottest->len, 1, 5);
		ARRAY_FOR_EACH(const struct series, series, j, hottest) {
			int64_t *before = &last[g_ascii_strtoll(series->labels, NULL, 10)];

			assert_true(series->shown >= *before);
			returns += *before && series->shown > *before;
			*before = series->shown;
		}
	}
	assert_true(returns > 100);
	series_table_destroy(table);
}

TEST(labels_stay_text_and_long_ones_stay_apart)
{
	g_autoptr(GString) labels = g_string_new(NULL), other = g_string_new(NULL);
	g_autofree char *name = g_strnfill(5000, 'x');

	exposition_label(labels, "a", "q\"\\");
	exposition_label(labels, "b", "\xc3");
	assert_string_equal(labels->str, "a=\"q\\\"\\\\\",b=\"\\\\xc3\"");
	exposition_label(g_string_truncate(labels, 0), "a", name);
	name[4999] = 'y';
	exposition_label(other, "a", name);
	assert_in_range(labels->len, 256, 280);
	assert_string_not_equal(labels->str, other->str);
}

static const struct event_list *classified(struct event_list *list)
{
	for (unsigned int i = 0; i < list->count; i++)
		pmu_classify(&list->events[i]);
	return list;
}

TEST(counts_and_estimates_are_separate_metrics)
{
	static struct event_list events = {
		.count = 5,
		.events = { { "llc-miss", "L3_MISS", .unit = "misses" },
			    { "l1i-miss", "L1I_MISS", .unit = "misses" },
			    { "mem-wait", .unit = "ns", .source = EVENT_ESTIMATE },
			    { COUNTED_CYCLES, .unit = "cycles" },
			    { COUNTED_INSTRUCTIONS, .unit = "instructions" } },
		.clock = NO_EVENT,
	};
	const struct health health = { .events[1].state = EVENT_DEAD };
	struct tally *tally = tally_create(classified(&events), true);
	AUTO(process) *process =
		process_create(&(struct process){ .cgroup = "/user.slice/app-editor-4321.scope" });
	AUTO(symbol) *symbol =
		symbol_create_unnamed(&(struct object){ .path = "/bin/editor", .digest = "" });
	AUTO(batch) *batch = batch_create(1);
	g_autoptr(GString) page = g_string_new(NULL);

	for (uint32_t event = 0; event < events.count; event++)
		if (event != 1)
			batch_add(batch, &(struct sample){ .process = process,
							   .leaf.symbol = symbol,
							   .event = event,
							   .value = 500000000 });
	tally_add(tally, batch);
	tally_write(tally, &health, page);
	assert_contains(page->str, "\ncachemon_host_hardware_events_total{event=\"llc-miss\","
				   "native=\"L3_MISS\"} 500000000\n");
	assert_contains(page->str,
			"\ncachemon_host_estimated_wait_seconds_total{event=\"mem-wait\"} 0.5\n");
	assert_contains(page->str, "\ncachemon_service_instructions_total{"
				   "service=\"app-editor-*.scope\"} 500000000\n");
	assert_contains(page->str, "object=\"editor\",symbol=\"[unnamed]\",event=\"llc-miss\"");
	assert_null(strstr(page->str, "l1i-miss"));
	assert_null(strstr(page->str, "symbol_instructions"));
	tally_destroy(tally);
}

TEST(a_hot_function_is_counted_among_thousands_of_rare_ones)
{
	static struct event_list events = {
		.count = 1,
		.events = { { "page-faults", "page-faults", .unit = "faults",
			      .source = EVENT_SOFTWARE } },
		.clock = NO_EVENT,
	};
	struct tally *tally = tally_create(classified(&events), true);
	AUTO(process) *process = process_create(&(struct process){ .cgroup = "/a.service" });
	AUTO(object) *object = object_create(&(struct object){ .path = "/bin/a" });
	g_autoptr(GString) page = g_string_new(NULL);

	for (int sequence = 1; sequence <= 20; sequence++) {
		AUTO(batch) *batch = batch_create(sequence);

		for (int i = 0; i < 1000; i++) {
			g_autofree char *rare = g_strdup_printf("rare_%d_%d", sequence, i);
			AUTO(symbol) *symbol = symbol_create(&(struct symbol){
				.object = object, .name = i % 100 ? rare : "hot" });

			batch_add(batch, &(struct sample){ .process = process,
							   .leaf.symbol = symbol,
							   .value = 1 });
		}
		tally_add(tally, batch);
	}
	tally_write(tally, &(struct health){ 0 }, page);
	assert_contains(page->str, "symbol=\"hot\",event=\"page-faults\"} 200\n");
	assert_contains(page->str, "{service=\"a.service\",event=\"page-faults\"} 20000\n");
	tally_destroy(tally);
}

TEST(an_address_is_loopback_unless_it_says_otherwise)
{
	static const char *const good[][2] = { { "9464", "127.0.0.1:9464" },
					       { ":9464", "127.0.0.1:9464" },
					       { "LocalHost:80", "127.0.0.1:80" },
					       { "0.0.0.0:1", "0.0.0.0:1" },
					       { "[0::1]:65535", "[::1]:65535" } };
	static const char *const bad[] = { "",	    "65536",   "127.0.0.1", "::1:80",
					   "[]:80", "host:80", "1.2.3:80",  "-1" };
	union address address;

	for (size_t i = 0; i < G_N_ELEMENTS(good); i++) {
		g_autofree char *text = NULL;

		assert_int_equal(address_parse(good[i][0], &address), 0);
		text = address_format(&address);
		assert_string_equal(text, good[i][1]);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_int_equal(address_parse(bad[i], &address), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_series_returns_with_what_it_counted_meanwhile),
		cmocka_unit_test(a_correction_is_paid_off_before_the_series_grows_again),
		cmocka_unit_test(no_series_runs_backwards_under_churn),
		cmocka_unit_test(labels_stay_text_and_long_ones_stay_apart),
		cmocka_unit_test(counts_and_estimates_are_separate_metrics),
		cmocka_unit_test(a_hot_function_is_counted_among_thousands_of_rare_ones),
		cmocka_unit_test(an_address_is_loopback_unless_it_says_otherwise),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
