#include "common/wire.h"
#include "unit.h"

TEST(what_is_written_is_read_back)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int round = 0; round < 1000; round++) {
		uint64_t value =
			((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> round % 64;
		g_autoptr(GByteArray) out = g_byte_array_new();
		struct wire wire;

		wire_put_varint(out, value);
		wire_put_signed(out, (int64_t)-value);
		wire_put_string(out, "name");
		wire = wire_over(out->data, out->len);
		assert_int_equal(wire_varint(&wire), value);
		assert_int_equal(wire_signed(&wire), -value);
		assert_string_equal(wire_string(&wire), "name");
		assert_false(wire.failed || wire.left);
	}
}

TEST(a_read_past_the_end_fails_and_stays_failed)
{
	struct wire cut_number = wire_over("\x80\x80", 2);
	struct wire cut_string = wire_over("abc", 3);

	assert_int_equal(wire_varint(&cut_number), 0);
	assert_true(cut_number.failed);
	assert_string_equal(wire_string(&cut_string), "");
	assert_null(wire_bytes(&cut_string, 1));
}

TEST(a_number_above_its_limit_fails)
{
	struct wire wire = wire_over("\7\7", 2);

	assert_int_equal(wire_up_to(&wire, 7), 7);
	assert_false(wire.failed);
	assert_int_equal(wire_up_to(&wire, 6), 0);
	assert_true(wire.failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_written_is_read_back),
		cmocka_unit_test(a_read_past_the_end_fails_and_stays_failed),
		cmocka_unit_test(a_number_above_its_limit_fails),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
