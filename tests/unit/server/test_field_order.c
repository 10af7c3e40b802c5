#include "analysis/field_order.h"
#include "common/wire.h"
#include "tables/access_types.h"
#include "tests/unit/unit.h"

#define LINE 64
#define FIELD(field, at, bytes, aligned)                                      \
	{                                                                     \
		.name = (field), .offset = (at), .size = (bytes), .depth = 1, \
		.alignment = (aligned)                                        \
	}
#define WHOLE(bytes)                                        \
	{                                                   \
		.name = "", .size = (bytes), .alignment = 8 \
	}
#define LAYOUT(all)                                          \
	{                                                    \
		.members = (all), .count = G_N_ELEMENTS(all) \
	}

static void assert_order(const struct type_layout *layout, const struct field_order *order,
			 const char *expected)
{
	g_autoptr(GString) text = g_string_new("");

	for (guint i = 0; i < order->placements->len; i++) {
		const struct field_placement *placed =
			&g_array_index(order->placements, struct field_placement, i);

		g_string_append_printf(text, "%s%s@%d%s", i ? " " : "",
				       layout->members[placed->member].name, (int)placed->offset,
				       placed->starts_line ? "!" : "");
	}
	assert_string_equal(text->str, expected);
}

TEST(hot_fields_come_together_and_holes_are_filled)
{
	struct layout_member members[] = {
		WHOLE(224),
		FIELD("next", 0, 8, 8),
		FIELD("cold", 8, 200, 8),
		FIELD("key", 208, 4, 4),
		FIELD("flag", 212, 1, 1),
		FIELD("stamp", 216, 8, 8),
	};
	struct type_layout layout = LAYOUT(members);
	struct field_use uses[6] = { [1].heat = 1, [3].heat = 2 };
	AUTO(field_order) *order = field_order_create(&layout, uses, LINE);

	assert_order(&layout, order, "next@0 key@8 flag@12 cold@16 stamp@216");
	assert_int_equal(order->lines_before, 2);
	assert_int_equal(order->lines_after, 1);
	assert_int_equal(order->size, 224);
}

TEST(bases_and_open_arrays_stay_and_bit_fields_move_together)
{
	struct layout_member members[] = {
		WHOLE(112),
		FIELD("base", 0, 8, 8),
		FIELD("cold", 8, 96, 8),
		FIELD("a", 104, 1, 4),
		FIELD("b", 104, 2, 4),
		FIELD("rest", 112, 0, 8),
	};
	struct type_layout layout = LAYOUT(members);
	struct field_use uses[6] = { [1].heat = 1, [4].heat = 1 };
	AUTO(field_order) *order = NULL;

	members[1].flags = LAYOUT_BASE | LAYOUT_FIXED;
	members[3].bit_count = 3;
	members[4].bit_count = 9;
	members[5].flags = LAYOUT_FIXED;
	order = field_order_create(&layout, uses, LINE);
	assert_order(&layout, order, "base@0 a@8 b@8 cold@16 rest@112");
}

TEST(a_tight_type_is_left_alone)
{
	struct layout_member members[] = { WHOLE(80), FIELD("a", 0, 8, 8), FIELD("b", 8, 72, 8) };
	struct type_layout layout = LAYOUT(members);
	struct field_use uses[3] = { [1].heat = 1 };
	AUTO(field_order) *order = field_order_create(&layout, uses, LINE);

	assert_contains(order->reason, "no fewer");
	assert_order(&layout, order, "");
}

TEST(fields_that_fight_over_a_line_are_parted)
{
	struct layout_member members[] = {
		WHOLE(144),
		FIELD("head", 0, 8, 8),
		FIELD("tail", 8, 8, 8),
		FIELD("slots", 16, 120, 8),
		FIELD("lock", 136, 8, 8),
	};
	struct type_layout layout = LAYOUT(members);
	struct field_use uses[5] = { [1].snooped = true, [2].written = true, [4].snooped = true };
	g_autoptr(GArray) lines = field_order_contention(&layout, uses, LINE);
	AUTO(field_order) *order = field_order_create(&layout, uses, LINE);

	/* The lock has its line to itself: that is true sharing, which no order helps. */
	assert_int_equal(lines->len, 1);
	assert_int_equal(g_array_index(lines, uint64_t, 0), 0);
	assert_order(&layout, order, "slots@0 lock@120 head@128! tail@192!");
	assert_int_equal(order->size, 256);
}

static GByteArray *first_bytes(const GByteArray *whole, guint count)
{
	return g_byte_array_append(g_byte_array_new(), whole->data, count);
}

TEST(a_cut_reply_about_sites_is_refused)
{
	const struct access_holder holder = { "struct node", "next", 7, 8, 8, true };
	g_autoptr(GByteArray) whole = g_byte_array_new();
	AUTO(access_types) *accesses = NULL;

	access_types_put(whole, &(struct access_type){ .outcome = TYPING_STACK });
	access_types_put(whole, &(struct access_type){ TYPING_TYPED, 8, 1, &holder });
	for (guint count = 0; count < whole->len; count++)
		assert_null(access_types_parse(first_bytes(whole, count), 2));
	assert_null(access_types_parse(first_bytes(whole, whole->len), 1));
	accesses = access_types_parse(first_bytes(whole, whole->len), 2);
	assert_string_equal(access_types_get(accesses, 1)->holders->field, "next");
}

TEST(a_layout_that_makes_no_sense_is_refused)
{
	const struct layout_member top = WHOLE(8);
	const struct layout_member bad[] = {
		FIELD("unaligned", 0, 8, 0),
		FIELD("far", UINT64_MAX, 8, 8),
		{ .name = "orphan", .depth = 2, .alignment = 1 },
		WHOLE(8),
	};

	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
		GByteArray *reply = g_byte_array_new();

		wire_put_varint(reply, 1);
		type_layout_put(reply, &top);
		type_layout_put(reply, &bad[i]);
		assert_null(type_layout_parse(reply));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hot_fields_come_together_and_holes_are_filled),
		cmocka_unit_test(bases_and_open_arrays_stay_and_bit_fields_move_together),
		cmocka_unit_test(a_tight_type_is_left_alone),
		cmocka_unit_test(fields_that_fight_over_a_line_are_parted),
		cmocka_unit_test(a_cut_reply_about_sites_is_refused),
		cmocka_unit_test(a_layout_that_makes_no_sense_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
