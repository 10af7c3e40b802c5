#include "common/clock.h"
#include "common/containers.h"
#include "keys/grouping.h"
#include "tests/unit/history_rig.h"
#include "tests/unit/unit.h"

static int keep_one_comm(struct query *query G_GNUC_UNUSED, struct profile *profile,
			 const char *pattern)
{
	assert_null(profile->selection.patterns[FILTER_comm]);
	ARRAY_FOR_EACH(struct sample, entry, i, profile->entries)
		if (!pattern_matches(pattern, entry->process->comm))
			entry->samples = 0;
	return 0;
}

static int compare_filters(struct query *query)
{
	const struct filter narrowing = { FILTER_comm, .narrow = keep_one_comm,
					  .details = DETAIL_PROCESS };
	const struct filter *const filters[FILTER_COUNT] = { [FILTER_comm] = &narrowing };
	AUTO(profile) *all = NULL;
	AUTO(profile) *matched = NULL;
	AUTO(profile) *narrowed = NULL;
	struct selection selection;
	const struct sample *first;

	assert_int_equal(filters_parse(query, &selection), 0);
	assert_int_equal(profile_load(query, &selection, DETAIL_PROCESS, &all), 0);
	first = g_ptr_array_index(all->entries, 0);
	selection.patterns[FILTER_comm] = first->process->comm;
	assert_int_equal(profile_load(query, &selection, 0, &matched), 0);
	selection.filters = filters;
	assert_int_equal(profile_load(query, &selection, 0, &narrowed), 0);

	assert_in_range(matched->samples, 1, all->samples - 1);
	assert_int_equal(narrowed->samples, matched->samples);
	assert_int_equal(narrowed->value, matched->value);
	assert_int_equal(narrowed->details, 0);
	assert_string_equal(narrowed->selection.patterns[FILTER_comm], first->process->comm);
	return 0;
}

TEST(narrowing_a_loaded_profile_keeps_what_matching_each_process_does)
{
	struct rig rig;

	rig_init(&rig, 16 << 20);
	rig_run(&rig, 2, 10 * NS_PER_S,
		&(struct rig_load){
			.samples = 100, .services = 4, .functions = 5, .newcomers = 3 });
	json_object_put(rig_ask(&rig, compare_filters, "{}", NULL));
	rig_clear(&rig);
}

static int admit_by_program(struct query *query)
{
	AUTO(process) *starred = process_create(
		&(struct process){ .id = 1, .comm = "job", .cgroup = "/run-u123.service" });
	AUTO(process) *sibling = process_create(
		&(struct process){ .id = 2, .comm = "job", .cgroup = "/run-backup.service" });
	struct selection selection;
	struct processes processes;

	assert_int_equal(filters_parse(query, &selection), 0);
	for (int is_exact = 0; is_exact <= 1; is_exact++) {
		selection.is_one_program = is_exact;
		processes_init(&processes, query, &selection);
		assert_non_null(processes_admit(&processes, starred));
		assert_int_equal(processes_admit(&processes, sibling) == NULL, is_exact);
		processes_clear(&processes);
	}
	return 0;
}

TEST(a_star_in_one_programs_name_does_not_take_in_its_siblings)
{
	struct rig rig;

	rig_init(&rig, 16 << 20);
	json_object_put(
		rig_ask(&rig, admit_by_program, "{'workload':'run-*.service','comm':'job'}", NULL));
	rig_clear(&rig);
}

TEST(each_key_has_its_own_id)
{
	for (enum key_id id = 0; id < KEY_COUNT; id++)
		assert_int_equal(key_get(id)->id, id);
}

static int prepare_with_note(struct query *query, const struct profile *profile G_GNUC_UNUSED,
			     void **state G_GNUC_UNUSED)
{
	query_note(query, "prepared");
	return 0;
}

static int group_with_a_problem(struct query *query)
{
	struct key noting = *key_get(KEY_comm);
	const struct keys keys = { 2, { key_get(KEY_cgroup), &noting }, DETAIL_PROCESS };
	AUTO(profile) *profile = NULL;
	AUTO(grouping) *grouping = NULL;
	struct selection selection;
	size_t before;

	noting.prepare = prepare_with_note;
	assert_int_equal(filters_parse(query, &selection), 0);
	assert_int_equal(profile_load(query, &selection, keys.details, &profile), 0);
	problems_raise(&query->health.problems, PROBLEM_CGROUP_V1, "", SPOILS_CGROUPS, "hidden");
	before = json_length(query->notes);
	assert_int_equal(grouping_create(query, profile, &keys, &grouping), 0);
	assert_int_equal(json_length(query->notes), before + 2);
	assert_string_equal(json_object_get_string(json_at(query->notes, before)), "prepared");
	return 0;
}

TEST(notes_on_problems_follow_those_of_every_key)
{
	struct rig rig;

	rig_init(&rig, 16 << 20);
	rig_run(&rig, 1, 10 * NS_PER_S,
		&(struct rig_load){ .samples = 10, .services = 2, .functions = 2 });
	json_object_put(rig_ask(&rig, group_with_a_problem, "{}", NULL));
	rig_clear(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(narrowing_a_loaded_profile_keeps_what_matching_each_process_does),
		cmocka_unit_test(a_star_in_one_programs_name_does_not_take_in_its_siblings),
		cmocka_unit_test(each_key_has_its_own_id),
		cmocka_unit_test(notes_on_problems_follow_those_of_every_key),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
