/* Counts are given by encoding, so that these tests check the choice of events too. */
#include <math.h>

#include "pmu/topdown.h"
#include "tests/unit/fake_sysfs.h"

struct count {
	uint64_t config;
	double value;
};

#define ANALYSE(host, ...) analyse((host), (const struct count[]){ __VA_ARGS__, { 0, 0 } })
#define assert_share(result, node, expected) \
	assert_true(fabs((result).shares[TOPDOWN_##node] - (expected)) < 1e-9)
#define assert_unknown(result, node) assert_true(isnan((result).shares[TOPDOWN_##node]))

/* Takes `host`. Events that are not given never ran. */
static struct topdown analyse(struct pmu_host *host, const struct count *given)
{
	g_autofree struct topdown_plan *plan = g_new(struct topdown_plan, 1);
	double counts[TOPDOWN_MAX_EVENTS];
	struct topdown result;
	struct error error;

	assert_int_equal(topdown_plan(host, NULL, plan, &error), 0);
	for (unsigned int i = 0; i < plan->event_count; i++) {
		counts[i] = NAN;
		for (const struct count *count = given; count->config; count++)
			if (count->config == plan->events[i].variants[0].attr.config)
				counts[i] = count->value;
	}
	topdown_compute(plan, counts, &result);
	pmu_host_destroy(host);
	return result;
}

TEST(sapphire_rapids_reads_both_levels_from_its_metrics)
{
	struct topdown result =
		ANALYSE(model_host("sapphirerapids"), { 0x400, 2000 }, { 0x8000, 200 },
			{ 0x8100, 50 }, { 0x8200, 150 }, { 0x8300, 600 }, { 0x8400, 20 },
			{ 0x8500, 40 }, { 0x8600, 100 }, { 0x8700, 450 }, { 0x10ad, 20 });

	assert_share(result, FRONTEND, 0.14);
	assert_share(result, FETCH_LATENCY, 0.09);
	assert_share(result, BAD_SPECULATION, 0.06);
	assert_share(result, MACHINE_CLEARS, 0.02);
	assert_share(result, MEMORY, 0.45);
	assert_share(result, CORE, 0.15);
	assert_share(result, LIGHT_OPS, 0.18);
	assert_unknown(result, SMT_CONTENTION);
	assert_int_equal(topdown_bottleneck(&result), TOPDOWN_MEMORY);
}

TEST(metrics_form_a_group_led_by_the_slots)
{
	AUTO(pmu_host) *host = model_host("icelake-sp");
	g_autofree struct topdown_plan *plan = g_new(struct topdown_plan, 1);
	struct error error;

	assert_int_equal(topdown_plan(host, NULL, plan, &error), 0);
	assert_int_equal(plan->group_size, 5);
	assert_int_equal(plan->events[0].event.config, 0x400);
	for (unsigned int i = 0; i < plan->event_count; i++)
		assert_int_equal(plan->events[i].variants[0].attr.sample_period, 0);
}

TEST(a_guest_without_metrics_uses_general_counters)
{
	struct topdown result = ANALYSE(fake_host(fake_intel(0x8f)), { 0x1a4, 1000 },
					{ 0x2c2, 300 }, { 0x19c, 400 }, { 0x2a4, 200 },
					{ 0x600019c, 50 }, { 0x10ad, 0 }, { 0x10a4, 50 });

	assert_share(result, BAD_SPECULATION, 0.1);
	assert_share(result, FETCH_LATENCY, 0.3);
	assert_share(result, CORE, 0.15);
	assert_unknown(result, MISPREDICTS);
	assert_int_equal(topdown_bottleneck(&result), TOPDOWN_FETCH_LATENCY);
}

TEST(ice_lake_moves_clears_to_the_back_end)
{
	struct topdown result =
		ANALYSE(model_host("icelake-sp"), { 0x400, 1000 }, { 0x8000, 250 }, { 0x8100, 400 },
			{ 0x8200, 100 }, { 0x8300, 250 }, { 0x100d, 0 }, { 0x104010d, 10 },
			{ 0xc5, 9 }, { 0x10401c3, 1 }, { 0x140014a3, 30 }, { 0x20040a6, 10 },
			{ 0x40004a3, 50 }, { 0x2a6, 10 }, { 0x4a6, 40 });

	assert_share(result, BACKEND, 0.3);
	assert_share(result, MEMORY, 0.15);
	assert_share(result, MISPREDICTS, 0.315);
	assert_unknown(result, HEAVY_OPS);
	assert_int_equal(topdown_bottleneck(&result), TOPDOWN_MISPREDICTS);
}

TEST(skylake_shares_its_slots_with_a_busy_sibling)
{
	static const struct count counts[] = { { 0x3c, 500 },  { 0x19c, 100 }, { 0x2c2, 400 },
					       { 0x10e, 460 }, { 0x10d, 10 },  { 0x23c, 0 },
					       { 0x13c, 50 },  { 0, 0 } };
	struct topdown alone = analyse(model_host("skylake-sp"), counts), shared;
	char *root = fake_intel(0x55);

	fake_file(root, "sys/devices/system/cpu/smt/active", "1");
	shared = analyse(fake_host(root), counts);
	assert_share(alone, BACKEND, 0.7);
	assert_share(shared, FRONTEND, 0.1);
	assert_share(shared, BAD_SPECULATION, 0.1);
	assert_share(shared, BACKEND, 0.4);
	assert_int_equal(topdown_bottleneck(&shared), TOPDOWN_BACKEND);
}

TEST(zen_has_six_or_eight_slots_and_loses_some_to_its_sibling)
{
	static const struct count counts[] = { { 0x76, 100 },	     { 0x1000001a0, 120 },
					       { 0x100001ea0, 240 }, { 0x1000060a0, 60 },
					       { 0xc1, 150 },	     { 0x7aa, 180 },
					       { 0xa2d6, 10 },	     { 0x2d6, 40 },
					       { 0x1060001a0, 5 },   { 0, 0 } };
	struct topdown zen4 = analyse(model_host("zen4"), counts);
	struct topdown zen5 = analyse(model_host("zen5"), counts);

	assert_share(zen4, FRONTEND, 0.2);
	assert_share(zen4, FETCH_BANDWIDTH, 0.15);
	assert_share(zen4, BAD_SPECULATION, 0.05);
	assert_share(zen4, MEMORY, 0.1);
	assert_share(zen4, SMT_CONTENTION, 0.1);
	assert_int_equal(topdown_bottleneck(&zen4), TOPDOWN_CORE);
	assert_share(zen5, BACKEND, 0.3);
}

TEST(neoverse_cores_differ_in_where_a_mispredict_is_charged)
{
	static const struct count counts[] = { { 0x11, 100 },  { 0x3e, 200 },  { 0x3d, 200 },
					       { 0x3f, 400 },  { 0x3a, 90 },   { 0x3b, 100 },
					       { 0x10, 1 },    { 0x8162, 10 }, { 0x24, 20 },
					       { 0x4005, 10 }, { 0, 0 } };
	struct topdown v1 = analyse(model_host("neoverse-v1"), counts);
	struct topdown v3 = analyse(model_host("neoverse-v3"), counts);
	struct topdown early_n2 = analyse(model_host("0x410fd490"), counts);
	struct topdown fixed_n2 = analyse(model_host("0x410fd493"), counts);

	assert_share(v1, FRONTEND, 0.21);
	assert_share(v1, BAD_SPECULATION, 0.09);
	assert_share(v1, RETIRING, 0.45);
	assert_share(v1, MEMORY, 0.125);
	assert_share(v3, FRONTEND, 0.1);
	assert_share(v3, BAD_SPECULATION, 0.16);
	assert_share(fixed_n2, FRONTEND, 0.39);
	assert_share(fixed_n2, BACKEND, 0.37);
	assert_share(early_n2, FRONTEND, 0.19);
	assert_share(early_n2, RETIRING, 0.36);
}

TEST(n1_has_only_stalled_cycles)
{
	struct topdown result =
		ANALYSE(model_host("neoverse-n1"), { 0x11, 100 }, { 0x23, 10 }, { 0x24, 15 });

	assert_share(result, BACKEND, 0.15);
	assert_unknown(result, RETIRING);
	assert_unknown(result, MEMORY);
	assert_int_equal(topdown_bottleneck(&result), TOPDOWN_NODES);
}

TEST(counters_that_never_count_give_no_shares)
{
	static const char *const models[] = { "skylake-sp",   "icelake-sp", "graniterapids",
					      "sierraforest", "zen5",	    "neoverse-n2",
					      "neoverse-v3",  "morello" };
	g_autofree struct topdown_plan *plan = g_new(struct topdown_plan, 1);
	const double zeros[TOPDOWN_MAX_EVENTS] = { 0 };
	struct topdown result;
	struct error error;

	for (size_t i = 0; i < G_N_ELEMENTS(models); i++) {
		AUTO(pmu_host) *host = model_host(models[i]);

		assert_int_equal(topdown_plan(host, NULL, plan, &error), 0);
		topdown_compute(plan, zeros, &result);
		for (int node = 0; node < TOPDOWN_NODES; node++)
			assert_true(isnan(result.shares[node]));
	}
}

static bool refuses_metrics(const struct topdown_plan *plan)
{
	return plan->events[0].event.config != 0x400;
}

TEST(metrics_that_are_listed_but_refused_give_way_to_general_counters)
{
	AUTO(pmu_host) *host = model_host("sapphirerapids");
	g_autofree struct topdown_plan *plan = g_new(struct topdown_plan, 1);
	struct error error;

	assert_int_equal(topdown_plan(host, refuses_metrics, plan, &error), 0);
	assert_int_equal(plan->group_size, 0);
	assert_string_equal(plan->events[0].event.native, "TOPDOWN.SLOTS_P");
	for (unsigned int i = 0; i < plan->event_count; i++)
		assert_int_not_equal(plan->events[i].event.config & 0xff, 0);
}

TEST(hosts_without_the_events_point_to_mem_wait)
{
	AUTO(pmu_host) *guest = fake_host(fake_x86("GenuineIntel", 6, 0x8f));
	AUTO(pmu_host) *zen3 = model_host("zen3");
	g_autofree struct topdown_plan *plan = g_new(struct topdown_plan, 1);
	struct error error;

	assert_int_equal(topdown_plan(guest, NULL, plan, &error), -EOPNOTSUPP);
	assert_contains(error.text, "mem-wait");
	assert_int_equal(topdown_plan(zen3, NULL, plan, &error), -EOPNOTSUPP);
	assert_contains(error.text, "Zen 3");
}

TEST(the_event_to_sample_is_one_that_the_host_has)
{
	AUTO(pmu_host) *intel = model_host("graniterapids");
	AUTO(pmu_host) *arm = model_host("neoverse-v2");

	assert_string_equal(topdown_event_to_sample(intel, TOPDOWN_MEMORY), "llc-miss");
	assert_string_equal(topdown_event_to_sample(intel, TOPDOWN_FETCH_LATENCY),
			    "FRONTEND_RETIRED.LATENCY_GE_16");
	assert_string_equal(topdown_event_to_sample(arm, TOPDOWN_FETCH_LATENCY), "l1i-miss");
	assert_string_equal(topdown_event_to_sample(arm, TOPDOWN_MISPREDICTS), "branch-misses");
	assert_string_equal(topdown_event_to_sample(arm, TOPDOWN_NODES), "cpu-clock");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sapphire_rapids_reads_both_levels_from_its_metrics),
		cmocka_unit_test(metrics_form_a_group_led_by_the_slots),
		cmocka_unit_test(a_guest_without_metrics_uses_general_counters),
		cmocka_unit_test(ice_lake_moves_clears_to_the_back_end),
		cmocka_unit_test(skylake_shares_its_slots_with_a_busy_sibling),
		cmocka_unit_test(zen_has_six_or_eight_slots_and_loses_some_to_its_sibling),
		cmocka_unit_test(neoverse_cores_differ_in_where_a_mispredict_is_charged),
		cmocka_unit_test(n1_has_only_stalled_cycles),
		cmocka_unit_test(counters_that_never_count_give_no_shares),
		cmocka_unit_test(metrics_that_are_listed_but_refused_give_way_to_general_counters),
		cmocka_unit_test(hosts_without_the_events_point_to_mem_wait),
		cmocka_unit_test(the_event_to_sample_is_one_that_the_host_has),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
