/* Who waits and who is dropped when replies are left unread. */
#include "server/unread.h"
#include "tests/unit/unit.h"

#define MB (1 << 20)

static void add(GQueue *all, struct client *client, struct user *user, bool trusted, size_t bytes)
{
	*client = (struct client){
		.caller.trusted = trusted, .link.data = client, .user = user, .unread = bytes
	};
	user->unread += bytes;
	g_queue_push_tail_link(all, &client->link);
}

TEST(a_trusted_client_is_never_dropped_for_another_kind)
{
	struct user root = { 0 }, alice = { 0 }, bob = { 0 };
	struct client export, first, other, newest;
	GQueue all = G_QUEUE_INIT;

	add(&all, &export, &root, true, 20 * MB);
	add(&all, &first, &alice, false, 7 * MB);
	add(&all, &other, &bob, false, 10 * MB);
	assert_null(unread_choose_to_drop(&all, false));
	add(&all, &newest, &alice, false, 8 * MB);
	assert_ptr_equal(unread_choose_to_drop(&all, false), &newest);
	assert_null(unread_choose_to_drop(&all, true));
}

TEST(large_reports_wait_a_while_for_readers_of_their_own_kind)
{
	struct user alice = { 0 };
	struct client first, second;
	GQueue all = G_QUEUE_INIT;

	add(&all, &first, &alice, false, MAX_UNREAD_BEFORE_LARGE);
	assert_false(unread_delays_large(&all, false, 1));
	add(&all, &second, &alice, false, 1);
	assert_true(unread_delays_large(&all, false, 1));
	assert_false(unread_delays_large(&all, true, 1));
	assert_false(unread_delays_large(&all, false, UNREAD_PATIENCE_SECONDS * NS_PER_S));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_trusted_client_is_never_dropped_for_another_kind),
		cmocka_unit_test(large_reports_wait_a_while_for_readers_of_their_own_kind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
