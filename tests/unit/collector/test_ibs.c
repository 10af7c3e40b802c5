/* Registers are written by bit number, as AMD's manual gives them, not with the header's names. */
#include "bpf/shared/ibs.h"
#include "tests/unit/unit.h"

#define BIT(n) (1ULL << (n))
#define MISSED_LOAD (BIT(0) | BIT(7))

static bool op_is(enum ibs_filter filter, __u64 data3, __u64 data2)
{
	return ibs_matches(filter,
			   &(union ibs_registers){ .op = { .data2 = data2, .data3 = data3 } });
}

static bool fetch_is(enum ibs_filter filter, __u64 control)
{
	return ibs_matches(filter, &(union ibs_registers){ .fetch.control = control });
}

TEST(registers_lie_where_the_kernel_puts_them)
{
	assert_int_equal(IBS_REGISTERS_OFFSET + offsetof(union ibs_registers, op.data3), 36);
	assert_int_equal(IBS_REGISTERS_OFFSET + offsetof(union ibs_registers, op.address), 44);
}

TEST(only_a_load_that_starts_a_fill_is_a_miss)
{
	assert_true(op_is(IBS_OP_L1D_MISS, MISSED_LOAD, 0));
	assert_false(op_is(IBS_OP_L1D_MISS, BIT(0), 0));
	assert_false(op_is(IBS_OP_L1D_MISS, BIT(1) | BIT(7), 0));
	assert_false(op_is(IBS_OP_L1D_MISS, MISSED_LOAD | BIT(14), 0));
	assert_false(op_is(IBS_OP_L2_MISS, MISSED_LOAD, 0));
	assert_true(op_is(IBS_OP_L2_MISS, MISSED_LOAD | BIT(20), 0));
}

TEST(bits_that_zen3_may_get_wrong_are_never_believed)
{
	assert_false(op_is(IBS_OP_L2_MISS, MISSED_LOAD | BIT(20) | BIT(16), 0));
	assert_false(op_is(IBS_OP_L2_MISS, MISSED_LOAD | BIT(20) | BIT(21), 0));
	assert_false(op_is(IBS_OP_L3_MISS_ZEN2, MISSED_LOAD | BIT(16), 3));
	assert_false(op_is(IBS_OP_L3_MISS_ZEN2, MISSED_LOAD | BIT(21), 3));
}

TEST(data_sources_are_read_by_generation)
{
	assert_true(op_is(IBS_OP_L3_MISS_ZEN2, MISSED_LOAD, 3));
	assert_true(op_is(IBS_OP_L3_MISS_ZEN4, MISSED_LOAD, 3 | BIT(4)));
	assert_false(op_is(IBS_OP_L3_MISS_ZEN4, MISSED_LOAD, 0));
	assert_false(op_is(IBS_OP_L3_MISS_ZEN4, MISSED_LOAD, 1));
	assert_false(op_is(IBS_OP_L3_MISS_ZEN2, MISSED_LOAD, 2));
	assert_true(op_is(IBS_OP_L3_MISS_ZEN4, MISSED_LOAD, 2));
	assert_true(op_is(IBS_OP_L3_MISS_ZEN4, MISSED_LOAD, BIT(6)));
	assert_false(op_is(IBS_OP_L3_MISS_ZEN2, MISSED_LOAD, BIT(6)));
	assert_true(op_is(IBS_OP_PEER_CACHE_ZEN2, MISSED_LOAD, 4));
	assert_true(op_is(IBS_OP_PEER_CACHE_ZEN4, MISSED_LOAD, 5));
	assert_false(op_is(IBS_OP_PEER_CACHE_ZEN4, MISSED_LOAD, 3));
}

TEST(loads_stores_and_walks)
{
	assert_true(op_is(IBS_OP_LOAD, BIT(0), 0));
	assert_false(op_is(IBS_OP_LOAD, BIT(1), 0));
	assert_true(op_is(IBS_OP_STORE, BIT(1), 0));
	assert_true(op_is(IBS_OP_DTLB_MISS, BIT(1) | BIT(2) | BIT(3), 0));
	assert_false(op_is(IBS_OP_DTLB_MISS, BIT(0) | BIT(2), 0));
}

TEST(invalid_addresses_are_not_used)
{
	union ibs_registers registers = { .op = { .data3 = BIT(0) } };

	assert_true(ibs_matches(IBS_OP_ANY, &registers));
	registers.op.data = BIT(38);
	assert_false(ibs_matches(IBS_OP_ANY, &registers));
}

TEST(only_completed_fetches_miss)
{
	assert_true(fetch_is(IBS_FETCH_L1I_MISS, BIT(50) | BIT(51)));
	assert_false(fetch_is(IBS_FETCH_L1I_MISS, BIT(51)));
	assert_false(fetch_is(IBS_FETCH_L1I_MISS, BIT(50)));
	assert_true(fetch_is(IBS_FETCH_ITLB_MISS, BIT(50) | BIT(55) | BIT(56)));
	assert_false(fetch_is(IBS_FETCH_ITLB_MISS, BIT(50) | BIT(55)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(registers_lie_where_the_kernel_puts_them),
		cmocka_unit_test(only_a_load_that_starts_a_fill_is_a_miss),
		cmocka_unit_test(bits_that_zen3_may_get_wrong_are_never_believed),
		cmocka_unit_test(data_sources_are_read_by_generation),
		cmocka_unit_test(loads_stores_and_walks),
		cmocka_unit_test(invalid_addresses_are_not_used),
		cmocka_unit_test(only_completed_fetches_miss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
