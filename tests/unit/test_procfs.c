/* Reading the fields of files in /proc. */
#include <fcntl.h>

#include "common/procfs.h"
#include "unit.h"

static const char status[] = "Name:\tNSpid: 9\nState:\tT (stopped)\nNSpid:\t4021\t17\t1\n"
			     "Groups:\t\n5\nVmRSS:\t     812 kB\n";

TEST(a_field_is_found_only_by_its_whole_name_at_the_start_of_a_line)
{
	assert_int_equal(*procfs_field_text(status, "State"), 'T');
	assert_int_equal(procfs_field(status, "VmRSS"), 812);
	assert_int_equal(procfs_field(status, "NSpid"), 4021);
	assert_string_equal(procfs_field_text(status, "Vm"), "");
	assert_string_equal(procfs_field_text(status, "pid"), "");
	assert_int_equal(procfs_field(NULL, "VmRSS"), 0);
}

TEST(a_list_ends_with_its_line)
{
	uint64_t numbers[PROCFS_MAX_LIST];

	assert_int_equal(procfs_field_list(status, "NSpid", numbers), 3);
	assert_memory_equal(numbers, ((uint64_t[]){ 4021, 17, 1 }), 3 * sizeof(*numbers));
	assert_int_equal(procfs_field_list(status, "Groups", numbers), 0);
	assert_int_equal(procfs_field_list(NULL, "NSpid", numbers), 0);
}

TEST(a_number_that_cannot_be_read_has_a_default)
{
	assert_int_equal(procfs_read_number(AT_FDCWD, "/proc/self/absent", -7), -7);
	assert_true(procfs_read_number(AT_FDCWD, "/proc/sys/kernel/pid_max", -7) > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_field_is_found_only_by_its_whole_name_at_the_start_of_a_line),
		cmocka_unit_test(a_list_ends_with_its_line),
		cmocka_unit_test(a_number_that_cannot_be_read_has_a_default),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
