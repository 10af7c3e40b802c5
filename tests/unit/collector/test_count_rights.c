/* What an ordinary user may count or record. */
#include "count/count_limits.h"
#include "tests/unit/fake_sysfs.h"

static const struct count_rights user = { 0 }, trusted = { .kernel = true, .whole_core = true };

static int apply(struct count_rights rights, const char *cpu, const char *spec,
		 struct perf_event_attr *attr)
{
	AUTO(pmu_host) *host = model_host(cpu);
	struct pmu_event event = sampled(host, spec);
	struct error error;
	int result = count_rights_apply(rights, &event, &error);

	*attr = event.variants[event.variant_count - 1].attr;
	return result;
}

TEST(hardware_events_lose_the_kernel_and_software_events_do_not)
{
	struct perf_event_attr attr;

	assert_int_equal(apply(user, "alderlake", "llc-miss", &attr), 1);
	assert_true(attr.exclude_kernel && attr.exclude_hv && !attr.exclude_user);
	assert_int_equal(apply(user, "alderlake", "context-switches", &attr), 0);
	assert_false(attr.exclude_kernel);
	assert_int_equal(apply(trusted, "alderlake", "llc-miss", &attr), 0);
	assert_false(attr.exclude_kernel);
}

TEST(what_cannot_be_limited_is_refused)
{
	static const char *const cases[][2] = { { "skylake", "cycles:k" },
						{ "skylake", "r20003c" },
						{ "zen4", "llc-miss:p" },
						{ "zen4", "ibs_op/config=0/" } };
	struct perf_event_attr attr;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_int_equal(apply(user, cases[i][0], cases[i][1], &attr), -EPERM);
		assert_int_equal(apply(trusted, cases[i][0], cases[i][1], &attr), 0);
	}
	assert_int_equal(
		apply((struct count_rights){ .kernel = true }, "skylake", "r20003c", &attr),
		-EPERM);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hardware_events_lose_the_kernel_and_software_events_do_not),
		cmocka_unit_test(what_cannot_be_limited_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
