#include <sys/socket.h>
#include <unistd.h>

#include "ipc/packet.h"
#include "unit.h"

/* As when the collector sends its last counts and goes, with a request still on its way to it. */
TEST(what_was_sent_arrives_though_the_sender_left_packets_unread)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	int ends[2];

	assert_int_equal(packet_socketpair(ends), 0);
	assert_int_equal(packet_send(ends[0], &(struct packet_out){ .type = 1 }, 0), 0);
	assert_int_equal(packet_send(ends[1], &(struct packet_out){ .type = 2 }, 0), 0);
	close(ends[1]);
	assert_int_equal(packet_receive(ends[0], packet, MSG_DONTWAIT), 0);
	assert_int_equal(packet->type, 2);
	assert_int_equal(packet_receive(ends[0], packet, MSG_DONTWAIT), -EPIPE);
	close(ends[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_was_sent_arrives_though_the_sender_left_packets_unread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
