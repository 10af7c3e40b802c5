#include "sampler/bpf_load.h"
#include "tests/unit/unit.h"

static const char *verdict(const char *release, const char *build, struct error *error)
{
	return bpf_load_check_kernel(release, build, error) ? error->text : "runs";
}

TEST(kernels_that_can_lock_up_are_refused)
{
	static const char *const cases[][3] = {
		{ "6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)",
		  "Linux 6.1.27, where" },
		{ "6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.37-1 (2023-07-03)", "runs" },
		{ "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1 (2023-11-24)",
		  "runs" },
		{ "6.1.0-1036-oem", "#36-Ubuntu SMP Ubuntu 6.1.0-1036.36-oem 6.1.83\n", "runs" },
		{ "6.2.0-39-generic", "#40~22.04.1-Ubuntu SMP Ubuntu 6.2.0-39.40-generic 6.2.16\n",
		  "Linux 6.2.16, where" },
		{ "6.1.25-37.47.amzn2023.x86_64", "#1 SMP Mon Apr 24 23:20:16 UTC 2023",
		  "lock up" },
		{ "6.1.35", "", "lock up" },
		{ "6.1.36", "", "runs" },
		{ "6.1", "#99 SMP", "lock up" },
		{ "6.3.9-arch1-1", "", "--ignore-kernel-version" },
		{ "6.3.10", "", "runs" },
		{ "6.4.0-rc1", "", "runs" },
		{ "6.12.0+", "", "runs" },
		{ "7.2.0", "", "runs" },
		{ "6.0.19", "", "6.1.36 or later is needed" },
		{ "5.14.0-503.11.1.el9_5.x86_64", "", "--ignore-kernel-version" },
	};
	struct error error;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_contains(verdict(cases[i][0], cases[i][1], &error), cases[i][2]);
}

static void expect_reason(const char *log, const char *expected)
{
	g_autofree char *reason = bpf_load_find_reason(log);

	assert_string_equal(reason ?: "none", expected);
}

TEST(the_verifiers_reason_is_its_last_line_but_for_statistics)
{
	expect_reason("9: (61) r1 = *(u32 *)(r0 +4)\nR0 invalid mem access 'rcu_ptr_or_null_'\n"
		      "processed 9 insns (limit 1000000) max_states_per_insn 0\n",
		      "R0 invalid mem access 'rcu_ptr_or_null_'");
	expect_reason("too large\n\nverification time 5 usec\nstack depth 8+0\nprocessed 1 insns\n",
		      "too large");
	expect_reason("cut sh", "cut sh");
	expect_reason("\nprocessed 1 insns\n", "none");
	expect_reason("", "none");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kernels_that_can_lock_up_are_refused),
		cmocka_unit_test(the_verifiers_reason_is_its_last_line_but_for_statistics),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
