#include "perf/event_probe.h"
#include "tests/unit/unit.h"

#include <errno.h>

static int accepts_all(const struct pmu_variant *variant, uint64_t period)
{
	return variant && period ? 0 : -EINVAL;
}

static int refuses_precision(const struct pmu_variant *variant, uint64_t period)
{
	return variant->attr.precise_ip ? -EOPNOTSUPP : accepts_all(variant, period);
}

static int lacks_event(const struct pmu_variant *variant, uint64_t period)
{
	return accepts_all(variant, period) ?: -ENOENT;
}

static int forbids_precision(const struct pmu_variant *variant, uint64_t period)
{
	return refuses_precision(variant, period) ? -EACCES : 0;
}

static struct pmu_event on_sapphire_rapids(const char *name)
{
	struct error error;
	AUTO(pmu_host) *host = pmu_host_create_for_cpu("GenuineIntel-6-8F", &error);
	struct pmu_event event;

	assert_int_equal(pmu_resolve(host, name, &event, &error), 0);
	assert_true(event.event.precise);
	return event;
}

TEST(accepted_precision_is_kept)
{
	struct pmu_event event = on_sapphire_rapids("llc-miss");
	struct error error;

	assert_int_equal(event_probe(&event, accepts_all, &error), 0);
	assert_true(event.event.precise);
	assert_int_equal(event.variants[0].attr.precise_ip, 2);
}

TEST(refused_precision_gives_the_same_event_labelled_as_skidding)
{
	struct pmu_event event = on_sapphire_rapids("llc-miss");
	struct error error;

	assert_int_equal(event_probe(&event, refuses_precision, &error), 0);
	assert_false(event.event.precise);
	assert_int_equal(event.variants[0].attr.config, 0x20d1);
	assert_int_equal(event.variants[0].attr.precise_ip, 0);
	assert_int_equal(event.variants[0].attr.sample_type, 0);
}

TEST(precision_that_was_asked_for_is_not_given_up)
{
	struct pmu_event event = on_sapphire_rapids("r20d1:pp");
	struct error error;

	assert_int_equal(event_probe(&event, refuses_precision, &error), -EOPNOTSUPP);
	assert_contains(error.text, "r20d1:pp");
}

TEST(other_failures_are_not_taken_for_a_lack_of_precision)
{
	struct pmu_event event = on_sapphire_rapids("llc-miss");
	struct error error;

	assert_int_equal(event_probe(&event, lacks_event, &error), -EOPNOTSUPP);
	assert_contains(error.text, "llc-miss");
	assert_int_equal(event_probe(&event, forbids_precision, &error), -EPERM);
	assert_true(event.event.precise);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(accepted_precision_is_kept),
		cmocka_unit_test(refused_precision_gives_the_same_event_labelled_as_skidding),
		cmocka_unit_test(precision_that_was_asked_for_is_not_given_up),
		cmocka_unit_test(other_failures_are_not_taken_for_a_lack_of_precision),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
