#include "names/place_cache.h"
#include "tests/unit/unit.h"

#define FUNCTIONS 5000
#define FILES 3

/* The cache only hands their addresses back. */
static struct symbol symbols[FILES][FUNCTIONS];

TEST(a_place_has_its_own_files_function_or_none)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree uint64_t *starts = g_new0(uint64_t, FUNCTIONS + 1);
	struct place_cache *cache = place_cache_create();
	unsigned int found = 0;
	uint64_t ids[FILES];

	for (int i = 0; i < FUNCTIONS; i++)
		starts[i + 1] = starts[i] + g_rand_int_range(random, 1, i % 2 ? 20 : 600);
	for (int i = 0; i < FILES; i++)
		ids[i] = place_cache_new_id(cache);
	for (int i = 1; i <= 200000; i++) {
		int file = g_rand_int_range(random, 0, FILES);
		int function = g_rand_int_range(random, 0, FUNCTIONS);
		struct code_extent extent = { starts[function], starts[function + 1] };
		uint64_t offset = g_rand_int_range(random, extent.start, extent.end);
		const struct symbol *symbol = place_cache_find(cache, ids[file], offset);

		if (symbol)
			assert_ptr_equal(symbol, &symbols[file][function]);
		else
			place_cache_add(cache, ids[file], offset, extent, &symbols[file][function]);
		found += symbol != NULL;
		if (i % 20000 == 0)
			place_cache_grow_if_busy(cache);
	}
	assert_true(found > 20000);
	place_cache_destroy(cache);
}

TEST(an_offset_past_32_bits_is_not_taken_for_the_next_files)
{
	const uint64_t far = (UINT64_C(1) << 32) + 8;
	struct place_cache *cache = place_cache_create();
	uint64_t id = place_cache_new_id(cache) * 2, next = id + 1;

	place_cache_add(cache, id, far, (struct code_extent){ far, far + 8 }, &symbols[0][0]);
	assert_null(place_cache_find(cache, next, 8));
	place_cache_add(cache, next, 8, (struct code_extent){ 8, 16 }, &symbols[1][0]);
	assert_null(place_cache_find(cache, id, far));
	assert_ptr_equal(place_cache_find(cache, next, 15), &symbols[1][0]);
	place_cache_destroy(cache);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_place_has_its_own_files_function_or_none),
		cmocka_unit_test(an_offset_past_32_bits_is_not_taken_for_the_next_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
