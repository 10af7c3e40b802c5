/* The ways to spell an event. */
#include "tests/unit/fake_sysfs.h"

static void assert_splits(const char *list, const char *expected)
{
	g_auto(GStrv) items = pmu_split_list(list);
	g_autofree char *joined = g_strjoinv("|", items);

	assert_string_equal(joined, expected);
}

TEST(lists_split_only_outside_terms)
{
	assert_splits("", "");
	assert_splits(" a , b,,", "a|b");
	assert_splits("cpu/event=1,umask=2/u,a/period=3/,b", "cpu/event=1,umask=2/u|a/period=3/|b");
	assert_splits("cpu/event=1/period=3/,b", "cpu/event=1/period=3/|b");
}

TEST(a_period_is_not_part_of_the_name)
{
	static const char *const cases[][2] = {
		{ "page-faults/period=70/", "page-faults" },
		{ "Page_Faults/period=0x46/", "page-faults" },
		{ "page-faults/period=70/u", "page-faults:u" },
		{ "page-faults:u/period=70/", "page-faults:u" },
		{ "r20d1/period=70/", "r20d1" },
		{ "cpu/event=0xd1,period=70,umask=0x20/", "cpu/event=0xd1,umask=0x20/" },
		{ "cpu/event=0xd1/period=70/", "cpu/event=0xd1/" },
		{ "cpu/event=0xd1//period=70/pp", "cpu/event=0xd1/pp" },
	};
	AUTO(pmu_host) *host = fake_host(fake_intel(0x8f));

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_string_equal(sampled(host, cases[i][0]).event.name, cases[i][1]);
		assert_int_equal(sampled(host, cases[i][0]).fixed_period, 70);
	}
}

TEST(perfs_spellings_are_taken_literally)
{
	AUTO(pmu_host) *host = fake_host(fake_intel(0x8f));
	struct pmu_event cache = sampled(host, "L1-icache-load-misses");

	assert_int_equal(cache.variants[0].attr.type, PERF_TYPE_HW_CACHE);
	assert_int_equal(cache.event.config, 0x10001);
	assert_true(cache.event.generic);
	assert_int_equal(sampled(host, "dTLB-stores").event.config, 0x103);
	assert_int_equal(sampled(host, "cs").event.config, PERF_COUNT_SW_CONTEXT_SWITCHES);
	assert_int_equal(sampled(host, "r20d1").event.config, 0x20d1);
	assert_false(sampled(host, "r20d1").event.precise);
	assert_true(sampled(host, "r20d1:pp").event.precise);
	assert_true(sampled(host, "r20d1:u").variants[0].attr.exclude_kernel);
	assert_true(sampled(host, "r20d1:k").variants[0].attr.exclude_user);
	assert_int_equal(sampled(host, "software/config=2/").kind, PMU_SOFTWARE);
}

TEST(terms_follow_the_formats_in_sysfs)
{
	AUTO(pmu_host) *intel = fake_host(fake_intel(0x8f));
	AUTO(pmu_host) *amd = fake_host(fake_amd(0x19, 0x11, false));

	assert_int_equal(sampled(intel, "cpu/event=0xd1,umask=32,inv/").event.config, 0x8020d1);
	assert_int_equal(sampled(intel, "mem-loads").event.config1, 3);
	assert_int_equal(sampled(intel, "cpu/mem-loads,ldlat=64/").event.config, 0x1cd);
	assert_int_equal(sampled(intel, "cpu/mem-loads,ldlat=64/").event.config1, 64);
	assert_int_equal(sampled(amd, "cpu/event=0x18e,umask=0x18/").event.config, 0x10000188e);
}

TEST(mistakes_are_named)
{
	static const char *const cases[][2] = {
		{ "llc-mis", "did you mean 'llc-miss'?" },
		{ "pagefaults", "did you mean 'page-faults'?" },
		{ "LLC-load-miss", "did you mean 'LLC-load-misses'?" },
		{ "bananas", "cachectl events" },
		{ "", "unknown event" },
		{ "rxyz", "unknown event 'rxyz'" },
		{ "cycles/period=0/", "from 1 to" },
		{ "cycles/period=-1/", "from 1 to" },
		{ "cycles/period=99999999999999999999/", "from 1 to" },
		{ "cycles/period=5", "NAME/period=N/" },
		{ "cycles/freq=99/", "--rate" },
		{ "cycles/perod=5/", "only term" },
		{ "cpu-clock/period=1/", "10000 or more" },
		{ "cpu/event=0x100/", "does not fit" },
		{ "cpu/evnt=1/", "no term or event 'evnt'" },
		{ "cpu/event=x/", "needs a number" },
	};
	AUTO(pmu_host) *host = fake_host(fake_intel(0x8f));
	g_autofree char *huge = g_strnfill(5000, 'x');

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_refused(host, cases[i][0], EINVAL, cases[i][1]);
	assert_refused(host, huge, EINVAL, "too long");
	assert_refused(host, huge + 4900, EINVAL, "at most");
}

/* A uprobe's config1 is a pointer into the process that opens it, which is privileged. */
TEST(pmus_that_are_not_a_cores_counters_are_refused)
{
	char *root = fake_intel(0x8f);
	AUTO(pmu_host) *host = NULL;
	struct pmu_event event;
	struct error error;

	fake_device_file(root, "uprobe", "type", "9");
	fake_device_file(root, "uncore_imc_0", "type", "20");
	host = fake_host(root);
	assert_refused(host, "uncore_imc_0/config=4/", EOPNOTSUPP, "use perf");
	assert_refused(host, "uprobe/config1=4096/", EOPNOTSUPP, "use perf");
	assert_int_equal(pmu_resolve_counter(host, "uprobe//", &event, &error), -EOPNOTSUPP);
	assert_refused(host, "ibs_op//", EOPNOTSUPP, "no PMU called ibs_op");
}

TEST(some_events_can_only_be_counted_or_only_be_sampled)
{
	AUTO(pmu_host) *host = fake_host(fake_root());
	struct pmu_event event;
	struct error error;

	assert_string_equal(counted(host, "task-clock").event.unit, "ns");
	assert_refused(host, "task-clock", EOPNOTSUPP, "cpu-clock");
	assert_refused(host, "cpu-clock:u", EOPNOTSUPP, "--user");
	assert_int_equal(pmu_resolve_counter(host, "mem-wait", &event, &error), -EOPNOTSUPP);
	assert_int_equal(pmu_resolve_counter(host, "faults/period=2/", &event, &error), -EINVAL);
}

TEST(a_resolved_name_resolves_to_the_same_event)
{
	static const char *const parts[] = { "cpu", "cycles", "r1",	 "cs",	     "/",
					     "/",   ",",      ":",	 "u",	     "p",
					     " ",   "=",      "event=1", "period=9", "mem-loads" };
	AUTO(pmu_host) *host = fake_host(fake_intel(0x8f));
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	int resolved = 0;

	for (int i = 0; i < 5000; i++) {
		g_autoptr(GString) spec = g_string_new(parts[g_rand_int_range(random, 0, 4)]);
		struct pmu_event first, second;
		struct error error;

		for (int n = g_rand_int_range(random, 0, 6); n; n--)
			g_string_append(spec, parts[g_rand_int(random) % G_N_ELEMENTS(parts)]);
		if (pmu_resolve(host, spec->str, &first, &error))
			continue;
		second = sampled(host, first.event.name);
		assert_memory_equal(&first.variants[0].attr, &second.variants[0].attr,
				    sizeof(struct perf_event_attr));
		resolved++;
	}
	assert_true(resolved > 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_split_only_outside_terms),
		cmocka_unit_test(a_period_is_not_part_of_the_name),
		cmocka_unit_test(perfs_spellings_are_taken_literally),
		cmocka_unit_test(terms_follow_the_formats_in_sysfs),
		cmocka_unit_test(mistakes_are_named),
		cmocka_unit_test(pmus_that_are_not_a_cores_counters_are_refused),
		cmocka_unit_test(some_events_can_only_be_counted_or_only_be_sampled),
		cmocka_unit_test(a_resolved_name_resolves_to_the_same_event),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
