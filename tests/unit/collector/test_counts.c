/* What only hardware counters bring about: turns, dead events, rights and top-down reports. */
#include <math.h>

#include "count/count_limits.h"
#include "count/count_plan.h"
#include "server/count_report.h"
#include "tests/unit/fake_sysfs.h"

#define MS NS_PER_MS

static void assert_count(const char *spec, struct counter_reading reading, const char *expected)
{
	g_autofree struct counting_reply *reply = g_new0(struct counting_reply, 1);
	AUTO(pmu_host) *host = model_host("sapphirerapids");
	g_autoptr(json_object) report = NULL;

	reply->entry_count = 1;
	reply->entries[0].event = counted(host, spec).event;
	reply->entries[0].total = reading;
	report = count_report_stat(reply, false);
	assert_contains(json_line(report), expected);
}

TEST(an_estimate_is_never_called_a_count)
{
	assert_count("hitm", (struct counter_reading){ 7, MS, MS },
		     "\"value\":7,\"state\":\"exact\"");
	assert_count("hitm", (struct counter_reading){ 7, 4 * MS, MS },
		     "\"value\":28,\"state\":\"scaled\",\"coverage\":0.25");
	assert_count("cycles", (struct counter_reading){ 1ULL << 50, 1ULL << 51, 1ULL << 50 },
		     "\"value\":2251799813685248,");
}

TEST(no_data_is_never_zero)
{
	assert_count("hitm", (struct counter_reading){ 0, MS, 0 },
		     "null,\"state\":\"not-counted\"");
	assert_count("hitm", (struct counter_reading){ 0, 50 * MS, 50 * MS },
		     "null,\"state\":\"dead\"");
	assert_count("r1234", (struct counter_reading){ 0, MS, MS }, "null,\"state\":\"dead\"");
	assert_count("hitm", (struct counter_reading){ 0, MS, MS }, "0,\"state\":\"exact\"");
	assert_count("hitm", (struct counter_reading){ 0, 0, 0 }, "0,\"state\":\"exact\"");
	assert_count("cs", (struct counter_reading){ 0, 50 * MS, 50 * MS },
		     "0,\"state\":\"exact\"");
}

static int plan_for_a_user(struct counting_request request, struct count_plan *plan)
{
	g_autofree struct counting_reply *reply = g_new0(struct counting_reply, 1);
	AUTO(pmu_host) *host = model_host("skylake-sp");

	return count_plan_make(plan, host, &request, (struct count_rights){ 0 }, reply);
}

TEST(an_ordinary_user_counts_only_their_own_user_mode)
{
	g_autofree struct count_plan *plan = g_new0(struct count_plan, 1);

	assert_int_equal(plan_for_a_user((struct counting_request){ .events = "cycles,cs" }, plan),
			 0);
	assert_true(plan->events[0].variants[0].attr.exclude_kernel);
	assert_false(plan->events[1].variants[0].attr.exclude_kernel);
	assert_int_equal(
		plan_for_a_user((struct counting_request){ .job = COUNTING_TOPDOWN }, plan), 0);
	for (unsigned int i = 0; i < plan->topdown.event_count; i++)
		assert_true(plan->events[i].variants[0].attr.exclude_kernel);
	assert_int_equal(plan_for_a_user((struct counting_request){ .events = "cycles:k" }, plan),
			 -EPERM);
	assert_int_equal(plan_for_a_user((struct counting_request){ .events = "r20003c" }, plan),
			 -EPERM);
}

TEST(users_together_leave_counters_for_root)
{
	struct count_share users[4], root = { .caller.trusted = true };
	struct count_quota quota = { PTHREAD_MUTEX_INITIALIZER, .counters = 400 };
	struct error error;

	for (unsigned int i = 0; i < G_N_ELEMENTS(users); i++) {
		users[i] = (struct count_share){ .caller.uid = 1000 + i };
		assert_int_equal(count_quota_enter(&quota, &users[i], &error), 0);
		assert_int_equal(count_quota_resize(&quota, &users[i], 101, &error), -EBUSY);
		assert_int_equal(count_quota_resize(&quota, &users[i], 100, &error),
				 i < 3 ? 0 : -EBUSY);
	}
	assert_int_equal(count_quota_enter(&quota, &root, &error), 0);
	assert_int_equal(count_quota_resize(&quota, &root, 100, &error), 0);
	assert_int_equal(count_quota_resize(&quota, &root, 200, &error), -EBUSY);
	count_quota_leave(&quota, &users[0]);
	assert_int_equal(count_quota_resize(&quota, &root, 200, &error), 0);
	g_slist_free(quota.shares);
}

TEST(a_topdown_report_ends_with_the_command_that_locates_the_bottleneck)
{
	g_autofree struct counting_reply *reply = g_new0(struct counting_reply, 1);
	g_autofree struct event_list *sampled = g_new0(struct event_list, 1);
	g_autoptr(json_object) nothing = NULL, unsampled = NULL, report = NULL;

	reply->pid = 42;
	reply->entry_count = 1;
	reply->entries[0].total = (struct counter_reading){ 1, 2, 1 };
	for (int node = 0; node < TOPDOWN_NODES; node++)
		reply->topdown.result.shares[node] = NAN;
	nothing = count_report_topdown(reply, sampled);
	assert_null(json_get(nothing, "command"));
	assert_contains(json_line(nothing), "Nothing was counted");

	reply->topdown.result.shares[TOPDOWN_BACKEND] = 0.75;
	reply->topdown.result.shares[TOPDOWN_MEMORY] = 0.5;
	g_strlcpy(reply->topdown.event_to_sample, "llc-miss", sizeof(sampled->events->name));
	unsampled = count_report_topdown(reply, sampled);
	assert_contains(json_line(unsampled),
			"cachectl record --event llc-miss --pid 42 --for 10s");

	g_strlcpy(sampled->events[sampled->count++].name, "llc-miss",
		  sizeof(sampled->events->name));
	report = count_report_topdown(reply, sampled);
	assert_string_equal(json_get_text(report, "bottleneck"), "memory-bound");
	assert_string_equal(json_get_text(report, "command"),
			    "cachectl query --event llc-miss --pid 42 --by symbol");
	assert_int_equal(json_length(json_get(report, "nodes")), 2);
	assert_int_equal(json_length(json_get(report, "notes")), 1);
	assert_contains(json_line(report), "only 50.0% of the time");
}

TEST(topdown_does_not_suggest_an_event_that_the_daemon_would_starve)
{
	g_autofree struct counting_reply *reply = g_new0(struct counting_reply, 1);
	g_autofree struct event_list *events = g_new0(struct event_list, 1);
	AUTO(pmu_host) *host = model_host("sapphirerapids");
	g_autoptr(json_object) alone = NULL, beside = NULL;

	g_strlcpy(reply->topdown.event_to_sample,
		  topdown_event_to_sample(host, TOPDOWN_FETCH_LATENCY),
		  sizeof(reply->topdown.event_to_sample));
	events->events[events->count++] = sampled(host, "llc-miss").event;
	alone = count_report_topdown(reply, events);
	assert_string_equal(json_get_text(alone, "event"), "FRONTEND_RETIRED.LATENCY_GE_16");
	events->events[events->count++] = sampled(host, "l1i-miss").event;
	beside = count_report_topdown(reply, events);
	assert_string_equal(json_get_text(beside, "command"),
			    "cachectl query --event l1i-miss --since 1m");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_estimate_is_never_called_a_count),
		cmocka_unit_test(no_data_is_never_zero),
		cmocka_unit_test(an_ordinary_user_counts_only_their_own_user_mode),
		cmocka_unit_test(users_together_leave_counters_for_root),
		cmocka_unit_test(
			a_topdown_report_ends_with_the_command_that_locates_the_bottleneck),
		cmocka_unit_test(topdown_does_not_suggest_an_event_that_the_daemon_would_starve),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
