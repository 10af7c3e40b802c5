/* Which seconds a profile server's scrapes get, on a made-up clock. */
#include "server/scrape_windows.h"
#include "tests/unit/unit.h"

#define START (INT64_C(1767225600) * NS_PER_S)
#define INTERVAL 15

struct scene {
	GPtrArray *batches;
	struct scrape_windows windows;
};

static struct scene scene_create(void)
{
	return (struct scene){ g_ptr_array_new_with_free_func((GDestroyNotify)batch_unref), { 0 } };
}

/* Every seventh tick is late. */
static int64_t end_of_tick(unsigned int tick)
{
	return START + tick * NS_PER_S + (tick % 7 == 3 ? 300 * NS_PER_MS : 0);
}

static struct scrape_window scrape(struct scene *scene, unsigned int at_tick, uint64_t scraper,
				   int64_t seconds)
{
	struct scrape_window window;

	while (scene->batches->len < at_tick) {
		struct batch *batch = batch_create(scene->batches->len + 1);

		batch->start = end_of_tick(scene->batches->len);
		batch->end = end_of_tick(scene->batches->len + 1);
		g_ptr_array_add(scene->batches, batch);
	}
	window =
		scrape_windows_choose(&scene->windows, scene->batches, scraper, seconds * NS_PER_S);
	scrape_windows_remember(&scene->windows, &window);
	return window;
}

static int64_t seconds_of(struct scrape_window window)
{
	return (window.until - window.since + NS_PER_S / 2) / NS_PER_S;
}

TEST(scrapes_that_come_on_either_side_of_a_tick_still_meet)
{
	/* As Alloy asks, and as Parca does. */
	for (int64_t seconds = INTERVAL - 1; seconds <= INTERVAL; seconds++) {
		struct scene scene = scene_create();
		struct scrape_window last = scrape(&scene, 20, 1, seconds);

		assert_int_equal(seconds_of(last), seconds);
		for (unsigned int i = 1; i < 50; i++) {
			unsigned int tick = 20 + i * INTERVAL + (i % 3 == 1);
			struct scrape_window next = scrape(&scene, tick, 1, seconds);

			assert_int_equal(next.since, last.until);
			assert_int_equal(next.until, end_of_tick(tick - WINDOW_LAG / NS_PER_S));
			last = next;
		}
		assert_int_equal(scene.windows.count, 1);
		g_ptr_array_unref(scene.batches);
	}
}

TEST(scrapers_that_look_alike_each_get_every_second)
{
	for (unsigned int apart = 0; apart < INTERVAL - 2; apart++) {
		struct scene scene = scene_create();
		struct scrape_window last[2] = { 0 };

		for (unsigned int i = 0; i < 20; i++) {
			struct scrape_window next = scrape(
				&scene, 20 + i / 2 * INTERVAL + i % 2 * apart, 1, INTERVAL - 1);

			if (i >= 2)
				assert_int_equal(next.since, last[i % 2].until);
			last[i % 2] = next;
		}
		g_ptr_array_unref(scene.batches);
	}
}

TEST(a_scrape_that_is_not_due_or_is_anothers_gets_what_it_asks_for)
{
	struct scene scene = scene_create();

	scrape(&scene, 20, 1, 14);
	assert_int_equal(seconds_of(scrape(&scene, 25, 1, 14)), 14);
	assert_int_equal(seconds_of(scrape(&scene, 35, 2, 14)), 14);
	assert_int_equal(seconds_of(scrape(&scene, 35, 1, 14)), 15);
	assert_int_equal(seconds_of(scrape(&scene, 65, 1, 14)), 14);
	for (uint64_t scraper = 3; scraper < 3 * (uint64_t)MAX_WINDOWS; scraper++)
		scrape(&scene, 65, scraper, 14);
	assert_int_equal(scene.windows.count, MAX_WINDOWS);
	g_ptr_array_unref(scene.batches);
}

TEST(the_first_seconds_are_served_once)
{
	struct scene scene = scene_create();
	struct scrape_window first = scrape(&scene, 1, 1, 4), second = scrape(&scene, 6, 1, 4);

	assert_true(first.until <= START);
	assert_true(second.since <= START);
	assert_int_equal(second.until, end_of_tick(3));
	g_ptr_array_unref(scene.batches);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(scrapes_that_come_on_either_side_of_a_tick_still_meet),
		cmocka_unit_test(scrapers_that_look_alike_each_get_every_second),
		cmocka_unit_test(a_scrape_that_is_not_due_or_is_anothers_gets_what_it_asks_for),
		cmocka_unit_test(the_first_seconds_are_served_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
