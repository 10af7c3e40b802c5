#include <inttypes.h>

#include "client/columns.h"
#include "client/report.h"
#include "common/units.h"

static void add_size(struct table *table, const json_object *from, const char *member)
{
	table_add(table,
		  json_get(from, member) ? units_size(json_get_double(from, member)).text : "-");
}

static void say_verdict(const json_object *level, const json_object *cache)
{
	int64_t size = json_get_int(cache, "size"), crowded = json_get_int(level, "crowded_lines");

	if (!size)
		return;
	if (json_get_int(level, "bytes") > size)
		terminal_say("The hot code does not fit. `cachectl order` and splitting pack it "
			     "closer.");
	else if (crowded && crowded >= json_get_int(level, "lines") / 4)
		terminal_say("The hot code would fit, but %" PRId64
			     " lines compete for sets of %" PRId64
			     " ways. `cachectl order` spreads them.",
			     crowded, json_get_int(cache, "ways"));
}

static void print_footprint(const json_object *report)
{
	const json_object *levels = json_get(report, "footprint"), *cache = json_get(report, "l1i");
	double size = json_get_double(cache, "size");
	AUTO(table) *table = table_create();

	table_add_number_columns(table, "SAMPLES", "LINES", "SIZE", "OF L1I", "CROWDED", "PAGES",
				 NULL);
	JSON_FOR_EACH(level, i, levels) {
		table_addf(table, "%.0f%%", 100 * json_get_double(level, "share"));
		columns_add_count(table, level, "lines");
		add_size(table, level, "bytes");
		table_add(table,
			  size ? units_percent(json_get_double(level, "bytes") / size).text : "-");
		columns_add_count(table, level, "crowded_lines");
		columns_add_count(table, level, "pages");
	}
	terminal_say("Code footprint%s%s, in lines of %" PRId64 " bytes. This CPU's L1i %s%s.",
		     json_get(report, "comm") ? " of " : "", json_get_text(report, "comm") ?: "",
		     json_get_int(cache, "line_size"), size ? "holds " : "is of unknown size",
		     size ? units_size(size).text : "");
	table_print(table);
	say_verdict(json_at(levels, json_length(levels) - 1), cache);
	putchar('\n');
}

static void print_functions(const json_object *report, const char *member, const char *title)
{
	const json_object *rows = json_get(report, member);
	g_autofree char *value_title = report_value_title(json_get(report, "event"));
	AUTO(table) *table = table_create();

	table_add_number_columns(table, "SHARE", value_title, "SAMPLES", "SIZE", "HOT", NULL);
	table_add_text_column(table, "OBJECT", CUT_START);
	table_add_text_column(table, "SYMBOL", CUT_SYMBOL);
	JSON_FOR_EACH(row, i, rows) {
		g_autofree char *object = g_path_get_basename(report_text(row, "object"));

		columns_add_figures(report, table, row, "value");
		add_size(table, row, "size");
		add_size(table, row, "hot_bytes");
		table_add(table, object);
		table_add(table, report_text(row, "symbol"));
	}
	terminal_say("%s", title);
	table_print(table);
}

static void print(const json_object *report)
{
	bool misses = g_str_equal(report_text(report, "basis"), "misses");

	report_print_heading(report);
	if (json_length(json_get(report, "footprint")))
		print_footprint(report);
	if (json_length(json_get(report, "split_candidates"))) {
		print_functions(
			report, "split_candidates",
			"Functions that mix hot and cold code, and would gain from splitting:");
		putchar('\n');
	}
	if (json_length(json_get(report, "rows")))
		print_functions(report, "rows",
				misses ? "Functions that miss most:"
				       : "Functions with the most samples:");
	report_print_notes(report);
}

const struct command icache_command = {
	.name = "icache",
	.summary = "compare a program's hot code with the instruction cache",
	.params = PARAMS_icache,
	.details =
		"It uses l1i-miss where there is any, else samples of execution. With no filter "
		"it\n"
		"takes the busiest program.\n"
		"\n"
		"CROWDED counts the hot lines whose cache set has more of them than it has ways.\n"
		"HOT is the size of the lines that hold 99% of a function's samples.\n"
		"\n"
		"Example:\n"
		"  cachectl icache --comm server --since deploy\n",
	.print = print,
};
