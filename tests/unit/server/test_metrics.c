#include "common/clock.h"
#include "common/containers.h"
#include "config/address.h"
#include "metrics/exposition.h"
#include "metrics/labels.h"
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
	struct series_table *table =
		series_table_create((struct series_limits){ .shown = 1, .kept = 8 });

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
	struct series_table *table =
		series_table_create((struct series_limits){ .shown = 4, .kept = 8 });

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
	struct series_table *table =
		series_table_create((struct series_limits){ .shown = 5, .kept = 16 });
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

static void assert_label(char *labels, const char *name, const char *value)
{
	g_autofree char *expected = g_strdup_printf("%s=\"%s\"", name, value);

	assert_string_equal(labels, expected);
	g_free(labels);
}

TEST(a_transient_unit_has_one_series_and_a_lasting_instance_its_own)
{
	/* The unit, its service if that differs, and its workload. */
	static const char *const units[][3] = {
		{ "sshd@7-10.0.0.1:22-10.0.0.9:51234.service", "sshd@*.service", "sshd@.service" },
		{ "sshd@7-8193-10.0.0.1:22-10.0.0.9:51234.service", "sshd@*.service",
		  "sshd@.service" },
		{ "sshd@7-2001:db8::1:22-2001:db8::9:51234.service", "sshd@*.service",
		  "sshd@.service" },
		{ "sshd@7-10.0.0.1-22-10.0.0.9-51234.service", "sshd@*.service", "sshd@.service" },
		{ "sshd@7-8193-3:22-2:51234.service", "sshd@*.service", "sshd@.service" },
		{ "systemd-coredump@3-1234-0.service", "systemd-coredump@*.service",
		  "systemd-coredump@.service" },
		{ "echo@3-8193-1234_5678-0.service", "echo@*.service", "echo@.service" },
		{ "echo@3-unknown.service", "echo@*.service", "echo@.service" },
		{ "run-u123.service", "run-*.service", "run-*.service" },
		{ "run-p1234-i5678.service", "run-*.service", "run-*.service" },
		{ "run-r0f3c9a1be27d4c58a6b1d2e3f4a5b6c7.scope", "run-*.scope", "run-*.scope" },
		{ "session-c12.scope", "session-*.scope", "session-*.scope" },
		{ "session-12.scope", "session-*.scope", "session-*.scope" },
		{ "tmux-spawn-0f3c9a1b-e27d-4c58-a6b1-123456789012.scope", "tmux-spawn-*.scope",
		  "tmux-spawn-*.scope" },
		{ "app-editor@0f3c9a1be27d4c58a6b1d2e3f4a5b6c7.service", "app-editor@*.service",
		  "app-editor@.service" },
		{ "postgresql@15-main.service", NULL, "postgresql@.service" },
		{ "postgresql@15-5433.service", NULL, "postgresql@.service" },
		{ "getty@tty1.service", NULL, "getty@.service" },
		{ "user@1000.service", NULL, "user@.service" },
		{ "run-backup.service", NULL, "run-backup.service" },
		{ "redis-6379.service", NULL, "redis-6379.service" },
	};
	struct labeller *labeller = labeller_create();

	for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
		g_autofree char *cgroup =
			g_strconcat("/system.slice/", units[i][0], "/inner", NULL);
		const struct process process = { .cgroup = cgroup };

		assert_label(labels_of_service(labeller, &process), "service",
			     units[i][1] ?: units[i][0]);
		assert_label(labels_of_workload(&process), "workload", units[i][2]);
	}
	assert_label(
		labels_of_workload(&(struct process){ .cgroup = "/", .comm = "10.0.0.9-manage" }),
		"workload", "[no unit]");
	labeller_destroy(labeller);
}

/* A tally of cpu-clock and mem-wait, with functions. */
enum {
	CPU,
	WAIT
};

static struct tally *timed_tally(void)
{
	static struct event_list events = {
		.count = 2,
		.events = { [CPU] = { "cpu-clock", "cpu-clock", .unit = "ns",
				      .source = EVENT_SOFTWARE },
			    [WAIT] = { "mem-wait", .unit = "ns", .source = EVENT_ESTIMATE } },
		.clock = CPU,
	};

	return tally_create(classified(&events), true);
}

/* The container numbered `id`, in a pod that has no name yet if `pod` is NULL. */
static struct process *in_container(int id, const struct pod *pod)
{
	g_autofree char *cgroup = g_strdup_printf(
		"/kubepods/pod0f3c9a1b-e27d-4c58-a6b1-123456789012/%012x%052d", id, 0);
	AUTO(pod) *made = pod ? pod_create(pod) : NULL;

	return process_create(&(struct process){ .cgroup = cgroup, .pod = made });
}

/* Ten samples a second. */
static void spend(struct batch *batch, struct process *process, uint32_t event,
		  const char *function, enum cause cause, int64_t seconds)
{
	AUTO(object) *object = object_create(&(struct object){ .path = "/app/server" });
	AUTO(symbol) *symbol =
		symbol_create(&(struct symbol){ .object = object, .name = function });
	AUTO(diagnosis) *diagnosis =
		cause ? diagnosis_create(&(struct diagnosis){ .cause = cause }) : NULL;

	batch_add(batch, &(struct sample){ .process = process,
					   .leaf.symbol = symbol,
					   .diagnosis = diagnosis,
					   .event = event,
					   .samples = 10 * seconds,
					   .value = seconds * NS_PER_S });
}

static void add_one(struct tally *tally, struct process *process, uint32_t event, enum cause cause,
		    int64_t seconds)
{
	AUTO(batch) *batch = batch_create(1);

	spend(batch, process, event, "work", cause, seconds);
	tally_add(tally, batch);
}

static char *page_of(struct tally *tally)
{
	GString *page = g_string_new(NULL);

	tally_write(tally, &(struct health){ 0 }, page);
	return g_string_free(page, FALSE);
}

static int count_of(const char *page, const char *text)
{
	g_auto(GStrv) parts = g_strsplit(page, text, -1);

	return (int)g_strv_length(parts) - 1;
}

TEST(a_workload_carries_on_through_a_deploy)
{
	struct tally *tally = timed_tally();
	AUTO(process) *old = in_container(1, &(struct pod){ "shop", "web-1", "app", "shop/web" });
	AUTO(process) *starting = in_container(2, NULL);
	AUTO(process) *in_pod = in_container(2, &(struct pod){ "shop", "web-2", NULL, "shop/web" });
	AUTO(process) *new = in_container(2, &(struct pod){ "shop", "web-2", "app", "shop/web" });
	g_autofree char *page = NULL;

	add_one(tally, old, CPU, 0, 1);
	/* Long enough for the old pod's labels to be dropped. */
	for (int i = 0; i < 100; i++)
		add_one(tally, starting, CPU, 0, 1);
	add_one(tally, in_pod, CPU, 0, 2);
	add_one(tally, new, CPU, 0, 4);
	add_one(tally, old, CPU, 0, 8);
	page = page_of(tally);
	assert_contains(page, "{workload=\"shop/web\",event=\"cpu-clock\"} 15\n");
	assert_contains(page, "{workload=\"[unnamed pod]\",event=\"cpu-clock\"} 100\n");
	assert_contains(page, "{workload=\"shop/"
			      "web\",object=\"server\",symbol=\"work\",event=\"cpu-clock\"} 15\n");
	assert_contains(
		page,
		"namespace=\"shop\",pod=\"web-1\",container=\"app\",event=\"cpu-clock\"} 9\n");
	assert_contains(page, "pod=\"web-2\",container=\"[none]\",event=\"cpu-clock\"} 2\n");
	assert_contains(page, "pod=\"web-2\",container=\"app\",event=\"cpu-clock\"} 4\n");
	assert_int_equal(count_of(page, "\ncachemon_workload_cpu"), 2);
	assert_int_equal(count_of(page, "\ncachemon_pod_cpu"), 3);
	tally_destroy(tally);
}

TEST(a_wait_that_moves_to_another_cause_lowers_no_counter)
{
	struct tally *tally = timed_tally();
	AUTO(process) *process = process_create(&(struct process){ .cgroup = "/db.service" });
	AUTO(batch) *correction = batch_create(2);
	g_autofree char *before = NULL, *after = NULL;

	add_one(tally, process, CPU, CAUSE_CONFLICT, 9);
	add_one(tally, process, WAIT, CAUSE_UNSURE, 5);
	before = page_of(tally);
	spend(correction, process, WAIT, "work", CAUSE_UNSURE, -2);
	spend(correction, process, WAIT, "work", CAUSE_TLB, 2);
	tally_add(tally, correction);
	after = page_of(tally);
	assert_int_equal(count_of(before, "cause=\"unsure\",event=\"mem-wait\"} 5\n"), 2);
	assert_int_equal(count_of(after, "cause=\"unsure\",event=\"mem-wait\"} 5\n"), 2);
	assert_contains(after, "\ncachemon_host_cause_estimated_wait_seconds_total{cause=\"tlb\","
			       "event=\"mem-wait\"} 2\n");
	assert_contains(after, "\ncachemon_workload_cause_estimated_wait_seconds_total{workload="
			       "\"db.service\",cause=\"tlb\",event=\"mem-wait\"} 2\n");
	assert_contains(after, "{workload=\"db.service\",event=\"mem-wait\"} 5\n");
	assert_null(strstr(after, "conflict"));
	tally_destroy(tally);
}

TEST(a_full_node_fits_every_cap)
{
	enum {
		PODS = 110,
		CONTAINERS = 4,
		UNITS = 70
	};
	static const char *const names[CONTAINERS] = { NULL, "app", "proxy", "logs" };
	struct tally *tally = timed_tally();
	AUTO(batch) *batch = batch_create(1);
	g_autofree char *page = NULL;

	for (int i = 0; i < PODS * CONTAINERS + UNITS; i++) {
		g_autofree char *pod = g_strdup_printf("shop/p%d", i / CONTAINERS);
		g_autofree char *unit = g_strdup_printf("/u%d.service", i);
		AUTO(process) *process =
			i < PODS * CONTAINERS
				? in_container(i, &(struct pod){ "shop", pod, names[i % CONTAINERS],
								 pod })
				: process_create(&(struct process){ .cgroup = unit });

		spend(batch, process, CPU, "work", 0, 1 + i);
		for (int cause = 0; cause < CAUSES; cause++)
			spend(batch, process, WAIT, "work", cause, 1);
	}
	tally_add(tally, batch);
	page = page_of(tally);
	assert_int_equal(count_of(page, "\ncachemon_service_cpu"), PODS * CONTAINERS + UNITS);
	assert_int_equal(count_of(page, "\ncachemon_pod_cpu"), PODS * CONTAINERS);
	assert_int_equal(count_of(page, "\ncachemon_workload_cpu"), PODS + UNITS);
	assert_int_equal(count_of(page, "\ncachemon_workload_cause_"), (PODS + UNITS) * CAUSES);
	assert_int_equal(count_of(page, "\ncachemon_workload_symbol_cpu"), PODS + UNITS);
	tally_destroy(tally);
}

TEST(a_quiet_workload_keeps_its_functions_beside_a_busy_one)
{
	struct tally *tally = timed_tally();
	AUTO(process) *quiet = process_create(&(struct process){ .cgroup = "/quiet.service" });
	AUTO(process) *busy = process_create(&(struct process){ .cgroup = "/busy.service" });
	g_autofree char *page = NULL;

	/* The busy one has more functions than are kept, and each is hotter than the other's. */
	for (int sequence = 0; sequence <= 20; sequence++) {
		AUTO(batch) *batch = batch_create(sequence);

		for (int i = 1; i <= (sequence ? 200 : 8); i++) {
			g_autofree char *name = g_strdup_printf("f_%d_%d", sequence, i);

			spend(batch, sequence ? busy : quiet, CPU, name, 0, sequence ? 100 : i);
		}
		tally_add(tally, batch);
	}
	page = page_of(tally);
	assert_int_equal(count_of(page, "{workload=\"busy.service\",object="), 50);
	assert_int_equal(count_of(page, "{workload=\"quiet.service\",object="), 5);
	assert_contains(page, "symbol=\"f_0_4\",event=\"cpu-clock\"} 4\n");
	tally_destroy(tally);
}

TEST(a_stray_sample_does_not_give_a_group_a_series)
{
	struct series_table *table = series_table_create((struct series_limits){ 1, 8, 1, 2 });
	struct series *stray;

	series_table_add(table, "hot", 100, 0);
	stray = series_table_add(table, "stray", 1, 0);
	stray->group = stray->samples = 1;
	assert_int_equal(shown(table, "stray", 0), -1);
	stray->samples = 10;
	assert_int_equal(shown(table, "stray", 0), 1);
	series_table_destroy(table);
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
		cmocka_unit_test(a_transient_unit_has_one_series_and_a_lasting_instance_its_own),
		cmocka_unit_test(a_workload_carries_on_through_a_deploy),
		cmocka_unit_test(a_wait_that_moves_to_another_cause_lowers_no_counter),
		cmocka_unit_test(a_full_node_fits_every_cap),
		cmocka_unit_test(a_quiet_workload_keeps_its_functions_beside_a_busy_one),
		cmocka_unit_test(a_stray_sample_does_not_give_a_group_a_series),
		cmocka_unit_test(an_address_is_loopback_unless_it_says_otherwise),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
