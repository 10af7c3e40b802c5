#include <malloc.h>

#include "names/source.h"
#include "tests/unit/unit.h"

static const char *name_of(void *names, uint64_t id)
{
	struct name_lookup lookup = { .place = { PLACE_KERNEL, id } };

	kernel_names_source.name(names, &lookup);
	return lookup.frame.symbol->name;
}

TEST(a_name_is_forgotten_once_its_epoch_has_passed)
{
	const struct kernel_name_record record = {
		.head = { RECORD_KERNEL_NAME, sizeof(record), .epoch = 1, .id = 7 },
		.offset = 0x101c,
		.text = "schedule+0x1c/0x40",
	};
	void *names = kernel_names_source.create(NULL);

	kernel_names_source.take_record(names, &record.head);
	kernel_names_source.end_tick(names, &(struct tick_message){ .names_epoch = 1 });
	assert_string_equal(name_of(names, 7), "schedule");
	kernel_names_source.end_tick(names, &(struct tick_message){ .names_epoch = 2 });
	assert_null(name_of(names, 7));
	kernel_names_source.destroy(names);
}

TEST(a_frame_whose_record_was_lost_is_named_once_it_comes)
{
	const struct kernel_name_record record = {
		.head = { RECORD_KERNEL_NAME, sizeof(record), .epoch = 1, .id = 7 },
		.text = "schedule+0x1c/0x40",
	};
	struct name_lookup lookup = { .place = { PLACE_KERNEL, 7 } };
	void *names = kernel_names_source.create(NULL);

	kernel_names_source.name(names, &lookup);
	assert_null(lookup.frame.symbol->name);
	kernel_names_source.take_record(names, &record.head);
	kernel_names_source.name(names, &lookup);
	assert_string_equal(lookup.frame.symbol->name, "schedule");
	kernel_names_source.destroy(names);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_is_forgotten_once_its_epoch_has_passed),
		cmocka_unit_test(a_frame_whose_record_was_lost_is_named_once_it_comes),
	};

	mallopt(M_PERTURB, 1); /* so that a member left unset is not 0 by luck */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
