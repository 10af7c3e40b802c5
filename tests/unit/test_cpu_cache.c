#include "model/cpu_cache.h"

#include <glib.h>
#include <glib/gstdio.h>

#include "unit.h"

/* Of a folder whose caches have levels 1, 2 and 3, and these sizes. */
static uint64_t size_given(const char *first, const char *second, const char *third)
{
	g_autofree char *folder = g_dir_make_tmp("cachemon-cache-XXXXXX", NULL);
	g_autoptr(GPtrArray) made = g_ptr_array_new_with_free_func(g_free);
	const char *sizes[] = { first, second, third }, *levels[] = { "1\n", "2\n", "3\n" };
	uint64_t size;

	for (int i = 0; i < 3; i++) {
		char *index = g_strdup_printf("%s/index%d", folder, i);
		char *level_path = g_strconcat(index, "/level", NULL);
		char *size_path = g_strconcat(index, "/size", NULL);

		assert_int_equal(g_mkdir(index, 0700), 0);
		assert_true(g_file_set_contents(level_path, levels[i], -1, NULL));
		assert_true(!sizes[i] || g_file_set_contents(size_path, sizes[i], -1, NULL));
		g_ptr_array_add(made, level_path);
		g_ptr_array_add(made, size_path);
		g_ptr_array_add(made, index);
	}
	size = cpu_cache_private_size(folder);
	assert_int_equal(cpu_cache_read(folder, CACHE_L1_DATA).size, first ? 48 << 10 : 0);
	assert_int_equal(cpu_cache_read(folder, CACHE_L1_CODE).size, 0);
	assert_int_equal(cpu_cache_read(folder, CACHE_L1_CODE).line_size, 64);
	for (guint i = 0; i < made->len; i++)
		g_remove(made->pdata[i]);
	g_remove(folder);
	return size;
}

TEST(the_second_level_is_the_private_cache)
{
	assert_int_equal(size_given("48K\n", "1280K\n", "49152K\n"), 1280 << 10);
}

TEST(a_missing_or_absurd_size_gives_the_usual_one)
{
	assert_int_equal(size_given(NULL, NULL, NULL), 1 << 20);
	assert_int_equal(size_given("48K\n", "0K\n", "49152K\n"), 1 << 20);
	assert_int_equal(cpu_cache_private_size("/nonexistent"), 1 << 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_second_level_is_the_private_cache),
		cmocka_unit_test(a_missing_or_absurd_size_gives_the_usual_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
