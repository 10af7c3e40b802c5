#include "common/paths.h"
#include "unit.h"

static void expect(const char *build_id, const char *link, const char *expected)
{
	g_autoptr(GPtrArray) paths = paths_of_debug_file("/opt/app", build_id, link);
	g_autofree char *joined = NULL;

	g_ptr_array_add(paths, NULL);
	joined = g_strjoinv(" ", (char **)paths->pdata);
	assert_string_equal(joined, expected);
}

TEST(a_debug_file_is_sought_by_build_id_and_then_by_link)
{
	expect("", "", "");
	expect("abcdef", "app.dbg",
	       "/usr/lib/debug/.build-id/ab/cdef.debug /opt/app.dbg /opt/.debug/app.dbg "
	       "/usr/lib/debug/opt/app.dbg");
}

TEST(a_file_name_follows_the_last_slash)
{
	assert_string_equal(paths_file_name("/opt/app"), "app");
	assert_string_equal(paths_file_name("[kernel]"), "[kernel]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_debug_file_is_sought_by_build_id_and_then_by_link),
		cmocka_unit_test(a_file_name_follows_the_last_slash),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
