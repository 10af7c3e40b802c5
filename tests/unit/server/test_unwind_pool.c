/* The pool, as the collector would fill it and BPF would search it. */
#include "common/containers.h"
#include "inspect/unwind/unwind_packer.h"
#include "ipc/packet.h"
#include "ipc/unwind_store.h"
#include "resolve/unwind_pool.h"
#include "tests/unit/unit.h"

#define POOL_WORDS (1 << 16)
#define RULES 2000
#define MAX_FILES 24

struct file {
	struct pooled_table table;
	GArray *spans;
	uint32_t bound; /* where BPF takes its table to be */
};

struct rig {
	uint32_t words[POOL_WORDS + UNWIND_RULE_WORDS];
	unsigned int overwrites;
	struct unwind_pool *pool;
	GPtrArray *rules;
	GRand *random;
	int64_t now;
	struct file files[MAX_FILES];
	unsigned int count;
};

static void on_store(void *context, const void *data, size_t size)
{
	struct rig *rig = context;
	struct wire message = wire_over(data, size);

	assert_true(size <= PACKET_MAX_SIZE);
	while (wire_more(&message)) {
		struct unwind_store store;
		const uint32_t *words = unwind_store_read(&message, POOL_WORDS, &store);

		assert_non_null(words);
		rig->overwrites += store.overwrites;
		memcpy(&rig->words[store.at], words, store.count * sizeof(*words));
	}
}

static void on_evicted(void *context G_GNUC_UNUSED, struct pooled_table *table)
{
	((struct file *)table)->bound = 0;
}

/* Each rule has its own number as its offset. */
static int setup(void **state)
{
	struct rig *rig = *state = g_new0(struct rig, 1);

	rig->pool = unwind_pool_create(POOL_WORDS,
				       (struct unwind_pool_calls){ on_store, on_evicted, rig });
	rig->rules = g_ptr_array_new_with_free_func(g_free);
	for (int32_t i = 0; i < RULES; i++) {
		struct unwind_rule rule = { .kind = i ? UNWIND_FRAME : UNWIND_NONE,
					    .cfa_offset = i };

		g_ptr_array_add(rig->rules, g_memdup2(&rule, sizeof(rule)));
	}
	rig->random = g_rand_new_with_seed(14);
	rig->now = 1000 * NS_PER_S;
	return 0;
}

static int teardown(void **state)
{
	struct rig *rig = *state;

	for (struct file *file = rig->files; file < rig->files + rig->count; file++) {
		unwind_pool_clear_table(rig->pool, &file->table);
		shelf_item_destroy(file->table.item);
		g_array_unref(file->spans);
	}
	unwind_pool_destroy(rig->pool);
	g_ptr_array_unref(rig->rules);
	g_rand_free(rig->random);
	g_free(rig);
	return 0;
}

static bool load(struct rig *rig, struct file *file)
{
	unwind_pool_load(rig->pool, &file->table, rig->now);
	return (file->bound = file->table.start);
}

static struct file *pack_and_load(struct rig *rig, struct file *file)
{
	g_autoptr(GArray) table = unwind_pack(file->spans, rig->rules);

	assert_true(unwind_table_valid((uint32_t *)table->data, table->len));
	unwind_pool_init_table(&file->table, (uint32_t *)table->data, table->len);
	file->table.item = shelf_item_create(g_byte_array_append(
		g_byte_array_new(), (uint8_t *)table->data, table->len * sizeof(uint32_t)));
	load(rig, file);
	return file;
}

static struct file *add_sparse_file(struct rig *rig, uint32_t pages)
{
	struct unwind_span spans[] = { { 0, 1 },
				       { 8, UNWIND_NO_RULE },
				       { pages * UNWIND_PAGE_SIZE, 1 },
				       { pages * UNWIND_PAGE_SIZE + 8, UNWIND_NO_RULE } };
	struct file *file = &rig->files[rig->count++];

	file->spans = g_array_new(false, false, sizeof(*spans));
	g_array_append_vals(file->spans, spans, G_N_ELEMENTS(spans));
	return pack_and_load(rig, file);
}

/* Runs of close rows with common rules, rare rules, crowded pages and pages with no rows. */
static struct file *add_file(struct rig *rig, unsigned int rows)
{
	struct file *file = &rig->files[rig->count++];
	struct unwind_span span = { 3 * UNWIND_PAGE_SIZE, 1 };

	file->spans = g_array_new(false, false, sizeof(span));
	for (unsigned int i = 0; i < rows; i++) {
		uint32_t luck = g_rand_int_range(rig->random, 0, 1000);

		g_array_append_val(file->spans, span);
		span.offset += i % 5000 > 4000 || i % 4 ? 1 + i % 2 : luck ? 1 + luck / 4 : 20000;
		span.rule = luck % 16 ? i % 7 : (uint32_t)g_rand_int_range(rig->random, 0, RULES);
	}
	span.rule = UNWIND_NO_RULE;
	g_array_append_val(file->spans, span);
	return pack_and_load(rig, file);
}

/* Returns whether the first and last bytes of a span have rules, which must then be right. */
static bool finds(const struct rig *rig, const struct file *file, guint index)
{
	const struct unwind_span *span = &g_array_index(file->spans, struct unwind_span, index);
	uint32_t first = unwind_find(rig->words, POOL_WORDS - 1, file->bound, span->offset);
	uint32_t last = unwind_find(rig->words, POOL_WORDS - 1, file->bound, span[1].offset - 1);

	if (first != UNWIND_FOUND_MISSING)
		assert_int_equal(((struct unwind_rule *)&rig->words[first])->cfa_offset,
				 span->rule);
	if (last != UNWIND_FOUND_MISSING)
		assert_int_equal(((struct unwind_rule *)&rig->words[last])->cfa_offset, span->rule);
	return first != UNWIND_FOUND_MISSING;
}

static unsigned int count_missing(const struct rig *rig, const struct file *file)
{
	unsigned int missing = 0;

	for (guint i = 0; i + 1 < file->spans->len; i++)
		missing += !finds(rig, file, i);
	return missing;
}

static bool miss(struct rig *rig, const struct file *file, guint index)
{
	uint32_t offset = g_array_index(file->spans, struct unwind_span, index).offset;

	return unwind_pool_take_miss(rig->pool, file->bound, offset >> UNWIND_PAGE_BITS, rig->now);
}

static void all_is_loaded_while_there_is_room(void **state)
{
	static const unsigned int sizes[] = { 1, 40, 3000, 20000, 12000 };
	struct rig *rig = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
		add_file(rig, sizes[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
		assert_int_equal(count_missing(rig, &rig->files[i]), 0);
	assert_int_equal(rig->overwrites, 0);
}

static void what_was_missed_outlasts_what_was_not(void **state)
{
	struct rig *rig = *state;
	struct file *first = add_file(rig, 100000), *second = add_file(rig, 100000);

	assert_int_equal(count_missing(rig, second), 100000);
	for (guint i = 0; i < 100000; i += 4000)
		assert_true(finds(rig, second, i) || miss(rig, second, i));
	for (guint i = 0; i < 100000; i += 4000)
		assert_true(finds(rig, second, i));
	assert_in_range(rig->overwrites, 1, 12);

	/* Once the rest is all needed too, there is no room, and nothing is pushed out for it. */
	for (guint i = 0; i < 100000; i += 50)
		if (!finds(rig, first, i))
			assert_true(miss(rig, first, i));
	for (guint i = 0; i < 100000; i += 4000)
		assert_true(finds(rig, second, i));
	assert_true(count_missing(rig, first) > 10000);
}

static void an_idle_table_gives_way_to_a_whole_one(void **state)
{
	struct rig *rig = *state;
	struct file *first = add_file(rig, 45000);

	rig->now += 2 * UNWIND_POOL_PATIENCE;
	assert_int_equal(count_missing(rig, add_file(rig, 45000)), 0);
	assert_true(count_missing(rig, first));

	rig->now += 2 * UNWIND_POOL_PATIENCE;
	for (guint i = 0; i < 45000; i++)
		if (!finds(rig, first, i))
			assert_false(miss(rig, first, i));
}

static void a_head_with_no_room_waits_for_an_idle_one_that_is_not_pinned(void **state)
{
	struct rig *rig = *state;
	struct file *last;

	add_file(rig, 3000)->table.pinned = true;
	while ((last = add_file(rig, 3000))->bound)
		assert_true(rig->count < MAX_FILES);
	rig->now += 2 * UNWIND_POOL_PATIENCE;
	assert_true(load(rig, last));
	assert_int_equal(count_missing(rig, last), 0);
	assert_true(rig->files[0].bound && !rig->files[1].bound);
}

static void a_rule_is_never_wrong_whatever_is_asked_for(void **state)
{
	struct rig *rig = *state;

	for (unsigned int i = 0; i < MAX_FILES; i++)
		add_file(rig, i % 3 ? 12000 : 1 + 100 * i);
	for (int round = 0; round < 20000; round++) {
		struct file *file =
			&rig->files[(round / 500 + g_rand_int(rig->random) % 5) % MAX_FILES];
		guint index = g_rand_int_range(rig->random, 0, file->spans->len - 1);

		rig->now += 20 * NS_PER_MS;
		file->table.used = rig->now;
		if (!file->bound)
			load(rig, file);
		else if (!finds(rig, file, index))
			miss(rig, file, index);
		if (round % 50 == 0) /* a stale miss */
			unwind_pool_take_miss(rig->pool, round % 100 ? file->bound : 512U * round,
					      g_rand_int(rig->random) % 500, rig->now);
	}
	assert_true(rig->overwrites > 50);
}

static void a_directory_over_a_sixteenth_of_the_pool_is_refused(void **state)
{
	struct rig *rig = *state;

	for (int i = 0; i < 3; i++)
		assert_false(add_sparse_file(rig, POOL_WORDS / 4 - 1024)->bound);
	assert_false(add_sparse_file(rig, POOL_WORDS / 16)->bound);
	assert_true(add_sparse_file(rig, POOL_WORDS / 16 - 512)->bound);
	assert_true(add_file(rig, 3000)->bound);
}

TEST(the_collector_takes_only_words_that_go_where_tables_may)
{
	static const struct {
		struct unwind_store store;
		bool valid;
	} cases[] = {
		{ { UNWIND_POOL_RESERVED, 2, 1 }, true },
		{ { POOL_WORDS - 2, 2, 0 }, true },
		{ { UNWIND_POOL_RESERVED - 1, 2, 0 }, false },
		{ { POOL_WORDS - 1, 2, 0 }, false },
		{ { UINT32_MAX, 2, 0 }, false },
		{ { 100, 0, 0 }, false },
		{ { 100, 3, 0 }, false }, /* more than there are */
		{ { 100, 2, 2 }, false },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct {
			struct unwind_store store;
			uint32_t words[2];
		} message = { .store = cases[i].store };
		struct wire wire = wire_over(&message, sizeof(message));

		assert_int_equal(
			!!unwind_store_read(&wire, POOL_WORDS, &(struct unwind_store){ 0 }),
			cases[i].valid);
	}
}

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_RIG(all_is_loaded_while_there_is_room),
		WITH_RIG(what_was_missed_outlasts_what_was_not),
		WITH_RIG(an_idle_table_gives_way_to_a_whole_one),
		WITH_RIG(a_head_with_no_room_waits_for_an_idle_one_that_is_not_pinned),
		WITH_RIG(a_rule_is_never_wrong_whatever_is_asked_for),
		cmocka_unit_test(the_collector_takes_only_words_that_go_where_tables_may),
		WITH_RIG(a_directory_over_a_sixteenth_of_the_pool_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
