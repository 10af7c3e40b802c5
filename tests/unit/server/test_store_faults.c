/* The store when SQLite's writes and allocations fail, and when its file is not what it should be.
 */
#include <fcntl.h>
#include <glob.h>
#include <sqlite3.h>

#include "common/clock.h"
#include "tests/unit/history_rig.h"
#include "tests/unit/unit.h"

#define ROOMY (256 << 20)

static const struct rig_load small = {
	.samples = 6, .services = 2, .functions = 4, .newcomers = 1
};

/* SQLite's hooks carry no context. */
static struct {
	sqlite3_mem_methods real;
	int allocations_left; /* the one that brings this to 0 fails */
	int writes_left;
	bool stays_broken;
} fault;

static bool strikes(int *left)
{
	if (*left == 1 && fault.stays_broken)
		return true;
	return *left > 0 && --*left == 0;
}

static void *faulty_malloc(int size)
{
	return strikes(&fault.allocations_left) ? NULL : fault.real.xMalloc(size);
}

static void *faulty_realloc(void *old, int size)
{
	return strikes(&fault.allocations_left) ? NULL : fault.real.xRealloc(old, size);
}

static ssize_t faulty_pwrite(int fd, const void *data, size_t size, off_t offset)
{
	if (!strikes(&fault.writes_left))
		return pwrite(fd, data, size, offset);
	errno = ENOSPC;
	return -1;
}

static int install_hooks(void **state G_GNUC_UNUSED)
{
	sqlite3_mem_methods faulty;
	sqlite3_vfs *files;

	sqlite3_config(SQLITE_CONFIG_GETMALLOC, &fault.real);
	faulty = fault.real;
	faulty.xMalloc = faulty_malloc;
	faulty.xRealloc = faulty_realloc;
	if (sqlite3_config(SQLITE_CONFIG_MALLOC, &faulty) ||
	    sqlite3_config(SQLITE_CONFIG_LOOKASIDE, 0, 0))
		return -1;
	files = sqlite3_vfs_find(NULL);
	return files->xSetSystemCall(files, "pwrite64", (sqlite3_syscall_ptr)faulty_pwrite);
}

/* Each bucket is a day long, so that it is also rolled up, expired and swept. Returns the failures.
 */
static int fail_each_in_turn(int *left)
{
	struct error error;
	int failures = 0;
	bool struck = true;
	struct rig rig;

	rig_init(&rig, ROOMY);
	for (int turn = 1; struck; turn++) {
		AUTO(batch) *batch = rig_batch(&rig, 86400 * NS_PER_S, &small);

		*left = turn;
		fault.stays_broken = turn % 2;
		failures += rig_store(&rig, batch, &error) < 0;
		struck = *left <= 1;
		*left = 0;
		assert_int_equal(rig_store(&rig, batch, &error), 0);
		assert_int_equal(rig_total(&rig, "stack", rig.now - 86400 * NS_PER_S), 7);
		if (rig.sequence == 50) {
			assert_int_equal(rig_total(&rig, "stack", RIG_EPOCH), rig.samples);
			rig_clear(&rig);
			rig_init(&rig, ROOMY);
		}
	}
	assert_int_equal(rig_total(&rig, "stack", RIG_EPOCH), rig.samples);
	assert_int_equal(rig_sql("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
	rig_clear(&rig);
	return failures;
}

TEST(each_write_may_fail)
{
	assert_true(fail_each_in_turn(&fault.writes_left) > 20);
}

TEST(each_allocation_may_fail)
{
	assert_true(fail_each_in_turn(&fault.allocations_left) > 100);
}

TEST(a_reader_that_never_finishes_cannot_fill_the_disk)
{
	const uint64_t cap = 2 << 20;
	struct reader *reader;
	struct batch *batch;
	struct error error;
	struct rig rig;

	rig_init(&rig, cap);
	rig_run(&rig, 1, NS_PER_S, &small);
	reader = reader_open(INT64_MAX);
	while (rig_store(&rig, batch = rig_batch(&rig, NS_PER_S, &small), &error) == 0)
		batch_unref(batch);
	assert_contains(error.text, "a reader is holding");
	assert_in_range(store_bytes_on_disk(), cap, cap * 1.05);
	reader_close(reader);
	assert_int_equal(rig_store(&rig, batch, &error), 0);
	batch_unref(batch);
	assert_in_range(store_bytes_on_disk(), 0, cap);
	assert_int_equal(rig_total(&rig, "symbol", RIG_EPOCH), rig.samples);
	rig_clear(&rig);
}

static void overwrite(off_t offset, size_t size)
{
	g_autofree char *junk = g_strnfill(size, 'x');
	AUTO_FD int file = open(STORE_FILE, O_WRONLY | O_CLOEXEC);

	assert_int_equal(pwrite(file, junk, size, offset), size);
}

static GBytes *contents_of(const char *pattern)
{
	char *contents = NULL;
	gsize size = 0;
	glob_t found;

	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	assert_true(g_file_get_contents(found.gl_pathv[0], &contents, &size, NULL));
	globfree(&found);
	return g_bytes_new_take(contents, size);
}

static void assert_set_aside(off_t offset, size_t size)
{
	g_autoptr(GBytes) before = NULL;
	g_autoptr(GBytes) kept = NULL;
	AUTO(batch) *batch = NULL;
	struct error error;
	struct rig rig;

	rig_init(&rig, ROOMY);
	rig_run(&rig, 3, NS_PER_S, &small);
	g_clear_pointer(&rig.store, store_close);
	overwrite(offset, size);
	before = contents_of(STORE_FILE);
	assert_int_equal(rig_reopen(&rig, &error), 0);
	batch = rig_batch(&rig, NS_PER_S, &small);
	if (rig_store(&rig, batch, &error) < 0)
		assert_int_equal(rig_store(&rig, batch, &error), 0);
	kept = contents_of(STORE_FILE ".corrupt-*[0-9]");
	assert_true(g_bytes_equal(before, kept));
	assert_int_equal(rig_total(&rig, "symbol", RIG_EPOCH), 7);
	rig_clear(&rig);
}

TEST(a_file_that_is_no_database_is_set_aside)
{
	assert_set_aside(0, 100);
}

TEST(one_found_corrupt_while_writing_is_set_aside)
{
	assert_set_aside((off_t)10 * 4096, (size_t)10 * 4096);
}

TEST(one_from_a_newer_version_is_refused_untouched)
{
	g_autoptr(GBytes) before = NULL;
	g_autoptr(GBytes) after = NULL;
	struct error error;
	struct rig rig;

	rig_init(&rig, ROOMY);
	rig_run(&rig, 3, NS_PER_S, &small);
	g_clear_pointer(&rig.store, store_close);
	rig_sql("PRAGMA user_version = 99");
	before = contents_of(STORE_FILE);
	assert_int_equal(rig_reopen(&rig, &error), -EPROTO);
	assert_contains(error.text, "newer cachemon");
	after = contents_of(STORE_FILE);
	assert_true(g_bytes_equal(before, after));
	rig_clear(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_write_may_fail),
		cmocka_unit_test(each_allocation_may_fail),
		cmocka_unit_test(a_reader_that_never_finishes_cannot_fill_the_disk),
		cmocka_unit_test(a_file_that_is_no_database_is_set_aside),
		cmocka_unit_test(one_found_corrupt_while_writing_is_set_aside),
		cmocka_unit_test(one_from_a_newer_version_is_refused_untouched),
	};

	return cmocka_run_group_tests(tests, install_hooks, NULL);
}
