#include "perf/counter.h"
#include "tests/unit/unit.h"

#include <glib.h>

#define TICK 4000

struct record {
	struct perf_event_header header;
	uint64_t time, id, stream_id;
};

/* `turns` holds the length of a run and then of the stop after it, `count` times. */
static struct throttling read_turns(const uint64_t (*turns)[2], size_t count)
{
	struct {
		struct perf_event_mmap_page page;
		struct record records[128];
	} ring = { .page = { .data_offset = sizeof(ring.page),
			     .data_size = sizeof(ring.records),
			     .data_head = 2 * count * sizeof(struct record) } };
	struct throttle_log log = { .ring = &ring.page };
	uint64_t time = 0;

	for (size_t i = 0; i < 2 * count; i++) {
		time += turns[i / 2][i % 2];
		ring.records[i].header.type = i % 2 ? PERF_RECORD_UNTHROTTLE : PERF_RECORD_THROTTLE;
		ring.records[i].header.size = sizeof(struct record);
		ring.records[i].time = time;
	}
	return throttle_log_read(&log, 0, TICK);
}

TEST(stops_of_two_lengths_are_both_made_up_for)
{
	static const uint64_t turns[][2] = {
		{ 8000, 0 }, { 8000, 4000 }, { 8000, 0 }, { 8000, 4000 }, { 8000, 0 },
	};

	assert_float_equal(read_turns(turns, G_N_ELEMENTS(turns)).ratio, 0.2, 1e-4);
}

TEST(the_quiet_run_before_a_burst_does_not_water_it_down)
{
	static const uint64_t turns[][2] = { { 500000, 3000 }, { 1000, 3000 }, { 1000, 3000 } };
	struct throttling throttling = read_turns(turns, G_N_ELEMENTS(turns));

	assert_int_equal(throttling.stops, 3);
	assert_float_equal(throttling.ratio, 3, 1e-4);
}

TEST(one_very_short_run_does_not_blow_up_the_estimate)
{
	static const uint64_t turns[][2] = {
		{ 1000, 3000 }, { 1, 3999 }, { 1999, 2001 }, { 1000, 3000 }, { 1000, 3000 },
	};

	assert_float_equal(read_turns(turns, G_N_ELEMENTS(turns)).ratio, 3, 1e-4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stops_of_two_lengths_are_both_made_up_for),
		cmocka_unit_test(the_quiet_run_before_a_burst_does_not_water_it_down),
		cmocka_unit_test(one_very_short_run_does_not_blow_up_the_estimate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
