/* The test stands in for the inspector and the collector. */
#include <sys/socket.h>

#include "common/clock.h"
#include "ipc/loop.h"
#include "ipc/messages.h"
#include "mem_wait/judge/recipe_loader.h"
#include "tests/unit/unit.h"

static struct event_base *base;
static int inspector[2], collector[2], conversation;
static struct jobs *jobs;
static struct link *link_to_collector;
static struct recipe_loader *loader;
static struct packet packet;

static void announce(uint64_t site, int seconds)
{
	recipe_loader_take(loader, &(struct site_record){ .head.id = site }, seconds * NS_PER_S);
}

/* How many sites the inspector is asked for now. It answers for them all. */
static size_t decode(void)
{
	g_autofree struct recipe *recipes = NULL;
	size_t count;

	if (packet_receive(conversation, &packet, MSG_DONTWAIT) < 0)
		return 0;
	count = packet.size / sizeof(struct site_window);
	recipes = g_new0(struct recipe, count);
	packet_send(conversation,
		    &(struct packet_out){ INSPECT_DONE, recipes, .size = count * sizeof(*recipes) },
		    0);
	event_base_loop(base, EVLOOP_ONCE);
	return count;
}

static void assert_loaded(uint64_t first, size_t count)
{
	const struct site_recipe_message *messages = (const void *)packet.data;

	assert_int_equal(packet_receive(collector[1], &packet, MSG_DONTWAIT), 0);
	assert_int_equal(packet.type, MESSAGE_LOAD_RECIPES);
	assert_int_equal(packet.size, count * sizeof(*messages));
	for (size_t i = 0; i < count; i++)
		assert_int_equal(messages[i].site, first + i);
}

/* The first site of all does not wait. */
static int start(void **unused G_GNUC_UNUSED)
{
	base = event_base_new();
	assert_int_equal(packet_socketpair(inspector) | packet_socketpair(collector), 0);
	jobs = jobs_create(base, inspector[0]);
	link_to_collector = link_create(base, collector[0], NULL, NULL);
	loader = recipe_loader_create(jobs, link_to_collector);
	announce(1, 0);
	assert_int_equal(packet_receive(inspector[1], &packet, MSG_DONTWAIT), 0);
	conversation = packet.fds[0];
	assert_int_equal(packet_receive(conversation, &packet, MSG_DONTWAIT), 0);
	assert_int_equal(packet.type, INSPECT_SITES);
	assert_int_equal(decode(), 1);
	assert_loaded(1, 1);
	return 0;
}

static int stop(void **unused G_GNUC_UNUSED)
{
	recipe_loader_destroy(loader);
	link_destroy(link_to_collector);
	jobs_destroy(jobs);
	event_base_free(base);
	close(conversation);
	for (int i = 0; i < 2; i++) {
		close(inspector[i]);
		close(collector[i]);
	}
	return 0;
}

TEST(warm_sites_are_decoded_together)
{
	announce(2, 1);
	announce(3, 2);
	recipe_loader_tick(loader, 4 * NS_PER_S);
	assert_int_equal(decode(), 0);
	recipe_loader_tick(loader, 5 * NS_PER_S);
	assert_int_equal(decode(), 2);
	assert_loaded(2, 2);
}

TEST(a_site_that_comes_again_does_not_wait)
{
	announce(2, 1);
	announce(3, 1);
	announce(2, 1);
	assert_int_equal(decode(), 2);
	assert_loaded(2, 2);
}

TEST(a_flood_is_sent_in_parts_and_what_does_not_fit_is_dropped)
{
	for (uint64_t site = 2; site < 1000; site++)
		announce(site, 1);
	assert_int_equal(decode(), 64);
	assert_loaded(2, 64);
	assert_int_equal(decode(), 128);
	assert_loaded(66, 128);
	assert_int_equal(decode(), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(warm_sites_are_decoded_together, start, stop),
		cmocka_unit_test_setup_teardown(a_site_that_comes_again_does_not_wait, start, stop),
		cmocka_unit_test_setup_teardown(
			a_flood_is_sent_in_parts_and_what_does_not_fit_is_dropped, start, stop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
