#include "common/json.h"
#include "common/text.h"
#include "unit.h"

TEST(valid_text_keeps_controls_and_escapes_cut_utf8)
{
	g_autofree char *text = text_valid("é\"\n\303");

	assert_string_equal(text, "é\"\n\\xc3");
}

TEST(printable_text_escapes_what_a_terminal_acts_on)
{
	const char override[] = { '\xe2', '\x80', '\xae', 0 };
	g_autofree char *controls = text_printable("a\033[2J\n\302\233é");
	g_autofree char *reordered = text_printable(override);

	assert_string_equal(controls, "a\\x1b[2J\\x0a\\xc2\\x9bé");
	assert_string_equal(reordered, "\\xe2\\x80\\xae");
}

TEST(json_holds_only_valid_text_and_numbers)
{
	g_autoptr(json_object) object = json_object_new_object();
	double zero = 0;

	json_set_text(object, "name", "/a\033\303");
	json_set_double(object, "share", 0.1);
	json_set_double(object, "ratio", 1 / zero);
	assert_string_equal(json_line(object),
			    "{\"name\":\"/a\\u001b\\\\xc3\",\"share\":0.1,\"ratio\":null}");
}

TEST(an_element_that_is_not_there_is_null)
{
	g_autoptr(json_object) array = json_tokener_parse("[[7]]");
	g_autoptr(json_object) copy = json_copy(array);

	assert_ptr_not_equal(json_at(copy, 0), json_at(array, 0));
	assert_string_equal(json_line(json_at(copy, 0)), "[7]");
	assert_null(json_at(array, 1));
	assert_null(json_at(array, SIZE_MAX));
	assert_null(json_at(json_at(json_at(array, 0), 0), 0));
	assert_null(json_at(NULL, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(valid_text_keeps_controls_and_escapes_cut_utf8),
		cmocka_unit_test(printable_text_escapes_what_a_terminal_acts_on),
		cmocka_unit_test(json_holds_only_valid_text_and_numbers),
		cmocka_unit_test(an_element_that_is_not_there_is_null),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
