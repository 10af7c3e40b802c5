/* Tables in memory, in the file with no name, and dropped. */
#include <sys/resource.h>
#include <sys/stat.h>

#include "tables/symbol_table.h"
#include "tests/unit/unit.h"

#define MB (1 << 20)
#define ITEMS 12

static GByteArray *make_bytes(unsigned int seed, size_t size)
{
	GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), size);

	for (size_t i = 0; i < size; i++)
		bytes->data[i] = seed + i * 31 + i / 251;
	return bytes;
}

static struct shelf_item *put(struct shelf *shelf, unsigned int seed)
{
	GByteArray *bytes = make_bytes(seed, MB - 5);
	g_autofree char *key = shelf_key("test", bytes);

	return shelf_put(shelf, key, bytes, GUINT_TO_POINTER(seed + 1));
}

static bool is_intact(struct shelf_item *item, unsigned int seed)
{
	g_autoptr(GByteArray) wanted = make_bytes(seed, MB - 5);
	g_autofree uint8_t *found = g_malloc(wanted->len);

	if (!shelf_item_read(item, 7, found, wanted->len - 7))
		return false;
	assert_true(!memcmp(found, wanted->data + 7, wanted->len - 7));
	return true;
}

/* Waits for the writer, until the shelf holds no more than `most` in memory. */
static void settle(struct shelf *shelf, int64_t now, uint64_t most)
{
	for (int i = 0; shelf_tick(shelf, now), shelf_memory(shelf) > most; i++) {
		assert_true(i < 30000);
		g_usleep(1000);
	}
}

static off_t nameless_bytes(void)
{
	struct stat status;
	off_t bytes = 0;

	for (int fd = 3; fd < 64; fd++)
		if (!fstat(fd, &status) && S_ISREG(status.st_mode) && !status.st_nlink)
			bytes += status.st_size;
	return bytes;
}

TEST(what_is_read_least_moves_to_the_file_whose_room_is_used_again)
{
	struct shelf *shelf = shelf_create(9 * MB);
	struct shelf_item *items[ITEMS];
	off_t others = nameless_bytes();
	uint8_t byte;

	for (unsigned int round = 0; round < 3; round++) {
		for (unsigned int i = 0; i < ITEMS; i++) {
			items[i] = put(shelf, round + i);
			assert_true(shelf_item_read(items[0], 0, &byte, 1));
		}
		settle(shelf, clock_monotonic(), SHELF_USUAL_MEMORY);
		assert_true(shelf_item_memory(items[0]));
		assert_in_range(nameless_bytes() - others, 7 * MB, 9 * MB);
		assert_false(shelf_item_read(items[1], MB - 6, &byte, 2));
		for (unsigned int i = 0; i < ITEMS; i++) {
			assert_true(is_intact(items[i], round + i));
			shelf_item_destroy(items[i]);
		}
	}
	assert_false(shelf_is_short(shelf));
	shelf_destroy(shelf);
}

TEST(an_item_may_go_while_it_is_being_written)
{
	struct shelf *shelf = shelf_create(64 * MB);
	struct shelf_item *items[ITEMS];

	for (unsigned int i = 0; i < ITEMS; i++)
		items[i] = put(shelf, i);
	for (unsigned int i = 0; i < ITEMS; i++)
		shelf_item_destroy(items[i]);
	settle(shelf, clock_monotonic(), 0);
	shelf_destroy(shelf);
}

static void check_the_oldest_are_dropped(uint64_t disk_bytes)
{
	struct shelf *shelf = shelf_create(disk_bytes);
	g_autoptr(GByteArray) again = make_bytes(0, MB - 5);
	int64_t now = clock_monotonic();
	struct shelf_item *items[ITEMS];

	for (unsigned int i = 0; i < ITEMS; i++) {
		shelf_tick(shelf, now + i);
		items[i] = put(shelf, i);
	}
	for (unsigned int i = 0; i < ITEMS; i++) {
		shelf_tick(shelf, now + ITEMS + i);
		assert_true(is_intact(items[i], i));
	}
	now += 2 * SHELF_LEAST_STAY;
	settle(shelf, now, SHELF_FULL_MEMORY);
	assert_false(shelf_is_short(shelf));
	assert_true(is_intact(items[ITEMS - 1], ITEMS - 1));
	if (!disk_bytes) {
		assert_false(is_intact(items[0], 0));
		assert_true(shelf_item_is_wanted(items[0]) && shelf_is_short(shelf));
		shelf_item_restore(items[0], again);
		assert_true(is_intact(items[0], 0) && !shelf_item_is_wanted(items[0]));
	}
	shelf_tick(shelf, now + 3600 * NS_PER_S);
	assert_false(shelf_is_short(shelf));
	for (unsigned int i = 0; i < ITEMS; i++)
		shelf_item_destroy(items[i]);
	shelf_destroy(shelf);
}

TEST(with_no_room_on_disk_the_oldest_are_dropped)
{
	check_the_oldest_are_dropped(0);
	check_the_oldest_are_dropped(2 * MB);
}

TEST(a_write_that_fails_loses_nothing_at_once_and_memory_stays_bounded)
{
	struct rlimit old;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &old);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MB / 2, old.rlim_max });
	check_the_oldest_are_dropped(64 * MB);
	setrlimit(RLIMIT_FSIZE, &old);
}

TEST(what_cannot_be_dropped_is_refused_at_the_limit)
{
	struct shelf *shelf = shelf_create(0);
	struct shelf_item *large = shelf_put(
		shelf, NULL, g_byte_array_set_size(g_byte_array_new(), SHELF_MOST_MEMORY), NULL);

	assert_null(put(shelf, 1));
	assert_true(shelf_is_short(shelf));
	shelf_item_destroy(large);
	shelf_destroy(shelf);
}

static struct symbol_table *shelve_symbols(struct shelf *shelf)
{
	struct symbol_writer *writer = symbol_writer_create();
	g_autoptr(GByteArray) reply = NULL;
	struct symbol_table *table;

	for (uint64_t i = 0; i < 20000; i++) {
		g_autofree char *name = g_strdup_printf("f%" G_GUINT64_FORMAT, i);

		symbol_writer_add(writer, &(struct symbol_entry){ 4 * i, 3, name, NULL });
	}
	reply = symbol_writer_finish(writer, SYMBOLS_SYMTAB);
	assert_int_equal(symbol_table_shelve(shelf, reply, &table), 0);
	return table;
}

TEST(equal_symbol_tables_are_one_whose_functions_are_found_without_their_names)
{
	struct shelf *shelf = shelf_create(0);
	struct symbol_table *table = shelve_symbols(shelf);
	struct shelf_item *large = shelf_put(
		shelf, NULL, g_byte_array_set_size(g_byte_array_new(), SHELF_FULL_MEMORY), NULL);
	struct symbol_entry entry;

	shelf_tick(shelf, clock_monotonic() + SHELF_LEAST_STAY);
	assert_int_equal(symbol_table_find(table, 4 * 12345 + 2), 12345);
	assert_false(symbol_table_lacks_names(table));
	assert_false(symbol_table_get(table, 12345, &entry));
	assert_true(symbol_table_lacks_names(table));

	assert_ptr_equal(shelve_symbols(shelf), table);
	symbol_table_destroy(table);
	assert_true(symbol_table_get(table, 12345, &entry) && !symbol_table_lacks_names(table));
	assert_string_equal(entry.name, "f12345");
	g_free(entry.name);
	symbol_table_destroy(table);
	shelf_item_destroy(large);
	assert_int_equal(shelf_memory(shelf), 0);
	shelf_destroy(shelf);
}

TEST(an_item_larger_than_the_file_pushes_no_other_out)
{
	struct shelf *shelf = shelf_create(8 * MB);
	int64_t now = clock_monotonic() + 2 * SHELF_LEAST_STAY;
	struct shelf_item *items[ITEMS], *large;

	for (unsigned int i = 0; i < ITEMS; i++)
		items[i] = put(shelf, i);
	settle(shelf, now, SHELF_USUAL_MEMORY);
	large = shelf_put(shelf, "large", make_bytes(0, 9 * MB), NULL);
	shelf_tick(shelf, now + 1);
	assert_int_equal(shelf_item_memory(large), 9 * MB);
	shelf_tick(shelf, now + SHELF_LEAST_STAY);
	assert_int_equal(shelf_item_memory(large), 0);
	for (unsigned int i = 0; i < ITEMS; i++) {
		assert_true(is_intact(items[i], i));
		shelf_item_destroy(items[i]);
	}
	shelf_item_destroy(large);
	shelf_destroy(shelf);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_read_least_moves_to_the_file_whose_room_is_used_again),
		cmocka_unit_test(an_item_may_go_while_it_is_being_written),
		cmocka_unit_test(with_no_room_on_disk_the_oldest_are_dropped),
		cmocka_unit_test(a_write_that_fails_loses_nothing_at_once_and_memory_stays_bounded),
		cmocka_unit_test(what_cannot_be_dropped_is_refused_at_the_limit),
		cmocka_unit_test(
			equal_symbol_tables_are_one_whose_functions_are_found_without_their_names),
		cmocka_unit_test(an_item_larger_than_the_file_pushes_no_other_out),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
