/* What the daemon samples on hosts whose hypervisor withholds some events. */
#include "model/event.h"
#include "perf/counter_set.h"
#include "query/event_choice.h"
#include "sampler/event_plan.h"
#include "tests/unit/fake_sysfs.h"

static int opens(const struct pmu_variant *variant G_GNUC_UNUSED, uint64_t period G_GNUC_UNUSED)
{
	return 0;
}

/* KVM does not pass on the register that the front-end events need. */
static int lacks_extra_registers(const struct pmu_variant *variant, uint64_t period G_GNUC_UNUSED)
{
	return variant->attr.config1 ? -ENXIO : 0;
}

static enum liveness all_count(const struct pmu_event *event G_GNUC_UNUSED)
{
	return LIVENESS_ALIVE;
}

static enum liveness none_count(const struct pmu_event *event G_GNUC_UNUSED)
{
	return LIVENESS_DEAD;
}

static enum liveness none_get_a_counter(const struct pmu_event *event G_GNUC_UNUSED)
{
	return LIVENESS_UNPROVEN;
}

static enum liveness only_architectural_count(const struct pmu_event *event)
{
	uint64_t config = event->event.config;

	return config == 0x412e || config == 0x3c || config == 0xc0 ? LIVENESS_ALIVE
								    : LIVENESS_DEAD;
}

static enum liveness l3_is_withheld(const struct pmu_event *event)
{
	return g_str_equal(event->event.name, "llc-miss") ? LIVENESS_DEAD : LIVENESS_ALIVE;
}

static struct event_plan *plan_on(const char *cpu, struct prober prober, const char *setting,
				  bool count_instructions)
{
	struct event_plan *plan = g_new(struct event_plan, 1);
	AUTO(pmu_host) *host = model_host(cpu);
	struct error error;

	prober.host = host;
	if (event_plan_make_for(plan, &prober, setting, count_instructions, &error))
		fail_msg("%s", error.text);
	return plan;
}

static struct event_plan *plan_on_intel(enum liveness (*counts)(const struct pmu_event *),
					const char *setting)
{
	return plan_on("sapphirerapids", (struct prober){ NULL, opens, counts }, setting, true);
}

static void assert_names(const struct event_plan *plan, const char *expected)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (unsigned int i = 0; i < plan->list.count; i++)
		g_string_append_printf(names, "%s%s", i ? " " : "", plan->list.events[i].name);
	assert_string_equal(names->str, expected);
}

static void assert_left_out(const struct event_plan *plan, const char *name, const char *words)
{
	const struct error *reason = event_list_why_absent(&plan->list, name);

	assert_contains(reason ? reason->text : "", words);
}

#define COUNTED " " COUNTED_CYCLES " " COUNTED_INSTRUCTIONS

TEST(an_event_is_kept_unless_it_is_shown_to_be_dead)
{
	g_autofree struct event_plan *metal = plan_on_intel(all_count, "auto");
	g_autofree struct event_plan *crowded = plan_on_intel(none_get_a_counter, "auto");

	assert_names(metal, "llc-miss l1i-miss cpu-clock mem-wait" COUNTED);
	assert_names(crowded, "llc-miss l1i-miss cpu-clock mem-wait" COUNTED);
	assert_int_equal(crowded->events[0].event.config, 0x20d1);
	assert_int_equal(metal->list.left_out_count + crowded->list.left_out_count, 0);
}

TEST(a_lesser_encoding_that_counts_is_taken_and_described_as_itself)
{
	g_autofree struct event_plan *plan = plan_on_intel(only_architectural_count, "auto");

	assert_names(plan, "llc-miss cpu-clock mem-wait" COUNTED);
	assert_int_equal(plan->events[0].variants[0].attr.config, 0x412e);
	assert_string_equal(plan->list.events[0].native, "LONGEST_LAT_CACHE.MISS");
	assert_false(plan->list.events[0].precise);
	assert_left_out(plan, "MEM_LOAD_RETIRED.L3_MISS", "llc-miss is LONGEST_LAT_CACHE.MISS");
	assert_left_out(plan, "l1i-miss", "counted nothing");
}

TEST(so_is_one_that_opens_where_the_best_does_not)
{
	g_autofree struct event_plan *plan =
		plan_on("icelake-sp", (struct prober){ NULL, lacks_extra_registers, all_count },
			"l1i-miss", true);

	assert_string_equal(plan->list.events[0].native, "L2_RQSTS.ALL_CODE_RD");
}

TEST(l2_stands_in_under_its_own_name)
{
	g_autofree struct event_plan *plan = plan_on_intel(l3_is_withheld, "auto");
	g_autofree struct event_plan *named = plan_on_intel(l3_is_withheld, "auto,l2-miss");

	assert_names(plan, "l1i-miss cpu-clock mem-wait l2-miss" COUNTED);
	assert_left_out(plan, "llc-miss", "l2-miss is sampled instead");
	assert_names(named, "l1i-miss cpu-clock mem-wait l2-miss" COUNTED);
}

TEST(a_pmu_that_counts_nothing_is_left_alone)
{
	g_autofree struct event_plan *plan = plan_on_intel(none_count, "auto");

	assert_names(plan, "cpu-clock mem-wait");
	assert_false(plan->list.counts_activity);
	assert_int_equal(plan->list.left_out_count, 3);
	assert_left_out(plan, COUNTED_INSTRUCTIONS, "counted nothing");
}

TEST(an_event_that_was_named_is_kept_though_dead)
{
	g_autofree struct event_plan *plan = plan_on_intel(l3_is_withheld, "llc-miss");
	g_autofree struct event_plan *exact = plan_on_intel(only_architectural_count, "llc-miss:p");

	assert_names(plan, "llc-miss" COUNTED);
	assert_int_equal(plan->events[0].event.config, 0x20d1);
	assert_int_equal(exact->events[0].event.config, 0x20d1);
}

TEST(instructions_can_be_left_uncounted)
{
	g_autofree struct event_plan *plan =
		plan_on("zen4", (struct prober){ NULL, opens, all_count }, "auto", false);

	assert_names(plan, "llc-miss l1i-miss cpu-clock mem-wait");
	assert_false(plan->list.counts_activity);
	assert_left_out(plan, COUNTED_INSTRUCTIONS, "count-instructions");
}

TEST(auto_leaves_ibs_to_others)
{
	for (const char *const *cpu = (const char *[]){ "zen2", "zen3", "zen4", "zen5", NULL };
	     *cpu; cpu++) {
		g_autofree struct event_plan *plan =
			plan_on(*cpu, (struct prober){ NULL, opens, all_count }, "auto", true);

		assert_names(plan, "llc-miss l1i-miss cpu-clock mem-wait" COUNTED);
		for (unsigned int i = 0; i < plan->list.count; i++)
			assert_false(plan->events[i].variants[0].ibs_filter);
	}
}

TEST(the_default_is_the_best_event_that_lives_and_is_not_recorded_with_ibs)
{
	g_autofree struct event_plan *plan =
		plan_on("zen4", (struct prober){ NULL, opens, all_count },
			"cycles,l2-miss,llc-miss:p", true);
	struct health health = { 0 };
	g_autofree char *at_first = events_default_to_record(&plan->list, &health);
	g_autofree char *at_last = NULL;

	assert_string_equal(events_default(&plan->list, &health), "llc-miss:p");
	assert_string_equal(at_first, "llc-miss");
	health.events[2].state = EVENT_DEAD;
	assert_string_equal(events_default(&plan->list, &health), "l2-miss");
	health.events[1].state = EVENT_DEAD;
	at_last = events_default_to_record(&plan->list, &health);
	assert_string_equal(at_last, "cycles");
	health.events[0].state = EVENT_DEAD;
	assert_string_equal(events_default(&plan->list, &health), "llc-miss:p");
}

TEST(ibs_is_not_recorded_however_many_ps_asked_for_it)
{
	g_autofree struct event_plan *plan =
		plan_on("zen4", (struct prober){ NULL, opens, all_count }, "llc-miss:pp", true);
	g_autofree char *name = events_default_to_record(&plan->list, NULL);

	assert_string_equal(name, "llc-miss");
}

/* The kernel's own counter of page faults stands in for the hardware's. */
TEST(the_real_test_finds_life_and_calls_dead_only_what_its_work_causes)
{
	AUTO(pmu_host) *host = pmu_host_create("/");
	struct pmu_event faults = counted(host, "page-faults");
	struct pmu_event silent = counted(host, "emulation-faults");
	struct error error;
	g_autoptr(GArray) allowed = counter_set_create();

	if (counter_set_add_on_self(allowed, 0, &faults, false, &error))
		skip();
	assert_int_equal(liveness_test(&faults), LIVENESS_ALIVE);
	assert_int_equal(liveness_test(&silent), LIVENESS_UNPROVEN);
	g_strlcpy(silent.event.name, "llc-miss:u", sizeof(silent.event.name));
	pmu_classify(&silent.event);
	assert_int_equal(liveness_test(&silent), LIVENESS_DEAD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_event_is_kept_unless_it_is_shown_to_be_dead),
		cmocka_unit_test(a_lesser_encoding_that_counts_is_taken_and_described_as_itself),
		cmocka_unit_test(so_is_one_that_opens_where_the_best_does_not),
		cmocka_unit_test(l2_stands_in_under_its_own_name),
		cmocka_unit_test(a_pmu_that_counts_nothing_is_left_alone),
		cmocka_unit_test(an_event_that_was_named_is_kept_though_dead),
		cmocka_unit_test(instructions_can_be_left_uncounted),
		cmocka_unit_test(auto_leaves_ibs_to_others),
		cmocka_unit_test(
			the_default_is_the_best_event_that_lives_and_is_not_recorded_with_ibs),
		cmocka_unit_test(ibs_is_not_recorded_however_many_ps_asked_for_it),
		cmocka_unit_test(the_real_test_finds_life_and_calls_dead_only_what_its_work_causes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
