#include <locale.h>

#include "client/table.h"
#include "unit.h"

#define METHOD "std::map<int, std::pair<long, std::vector<char> > >::find(int const&) const"

static void expect_fit(const char *text, int width, enum cut cut, const char *expected)
{
	g_autofree char *fitted = terminal_fit(text, width, cut);

	assert_string_equal(fitted, expected);
}

TEST(width_counts_columns)
{
	assert_int_equal(terminal_width("漢字"), 4);
	assert_int_equal(terminal_width("e\u0301"), 1);
	expect_fit("漢字漢字", 6, CUT_END, "漢字…");
	expect_fit("/usr/lib/libc.so.6", 11, CUT_PATH, "…/libc.so.6");
	expect_fit("libstdc++.so.6.0.30", 10, CUT_PATH, "libstdc++…");
}

TEST(a_long_symbol_keeps_its_own_name)
{
	expect_fit(METHOD, 200, CUT_SYMBOL, METHOD);
	expect_fit(METHOD, 60, CUT_SYMBOL, "std::map<int, std::pair<…> >::find(int const&) const");
	expect_fit(METHOD, 30, CUT_SYMBOL, "std::map<…>::find(…) const");
	expect_fit("log::operator<<(std::string const&)", 20, CUT_SYMBOL, "log::operator<<(…)");
	expect_fit("one::two::three::four::five::run()", 16, CUT_SYMBOL, "one::…ive::run()");
}

TEST(fitted_text_is_valid_and_never_too_wide)
{
	const char *const pieces[] = { "<", ">", "(", ")", "operator", "->", "漢", "e\u0301", "a" };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (int i = 0; i < 5000; i++) {
		g_autoptr(GString) text = g_string_new(NULL);
		g_autofree char *fitted = NULL;
		int width = g_rand_int_range(random, 0, 30);

		for (int left = g_rand_int_range(random, 0, 30); left; left--)
			g_string_append(text, pieces[g_rand_int(random) % G_N_ELEMENTS(pieces)]);
		fitted = terminal_fit(text->str, width, CUT_END + i % 3);
		assert_true(g_utf8_validate(fitted, -1, NULL));
		assert_in_range(terminal_width(fitted), 0, width);
	}
}

static void expect_cell(const struct table *table, size_t row, size_t column, const char *expected)
{
	g_autofree char *cell = table_cell(table, row, column);

	assert_string_equal(cell, expected);
}

TEST(a_table_escapes_aligns_and_cuts_only_for_a_terminal)
{
	AUTO(table) *table = table_create();

	table_add_number_columns(table, "COUNT", NULL);
	table_add_text_column(table, "NAME", CUT_END);
	table_addf(table, "%d", 7);
	table_add(table, "漢\033[2J and more");
	table_add(table, "8");
	table_add(table, NULL);
	assert_int_equal(table_rows(table), 3);
	table_lay_out(table, 0);
	expect_cell(table, 1, 0, "    7");
	expect_cell(table, 1, 1, "漢\\x1b[2J and more");
	table_lay_out(table, 17);
	expect_cell(table, 0, 1, "NAME      ");
	expect_cell(table, 1, 1, "漢\\x1b[2J…");
}

TEST(anything_above_nothing_is_drawn)
{
	g_autofree char *tiny = terminal_bar(1e-9, 4);
	g_autofree char *half = terminal_bar(0.5, 5);
	g_autofree char *line = terminal_sparkline((const double[]){ 0, 1, 500, 1000 }, 4, 1000);

	assert_string_equal(tiny, "▏");
	assert_string_equal(half, "██▌");
	assert_string_equal(line, " ▁▄▇");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(width_counts_columns),
		cmocka_unit_test(a_long_symbol_keeps_its_own_name),
		cmocka_unit_test(fitted_text_is_valid_and_never_too_wide),
		cmocka_unit_test(a_table_escapes_aligns_and_cuts_only_for_a_terminal),
		cmocka_unit_test(anything_above_nothing_is_drawn),
	};

	setlocale(LC_CTYPE, "C.UTF-8");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
