#include <inttypes.h>

#include "client/columns.h"
#include "client/report.h"

#define INDENT 4
#define MAX_INDENT 64

struct sheet {
	const json_object *report;
	struct table *table;
	int64_t line_size;
	int64_t line; /* the last cache line that was marked */
	bool with_counts;
};

static struct sheet sheet_start(const json_object *report, struct table *table, bool with_counts)
{
	table_add_number_column(table, "OFFSET");
	table_add_number_column(table, "SIZE");
	if (with_counts)
		event_columns_add(report, table);
	table_add_text_column(table, "DECLARATION", CUT_END);
	return (struct sheet){ report, table, MAX(json_get_int(report, "line_size"), 1), 0,
			       with_counts };
}

/* A row for `field`, or with none for a remark. Takes `text`. */
static void add_row(struct sheet *sheet, const json_object *field, const json_object *counts,
		    int64_t depth, char *text)
{
	if (json_get(field, "bit_offset"))
		table_addf(sheet->table, "%" PRId64 ":%" PRId64, json_get_int(field, "offset"),
			   json_get_int(field, "bit_offset"));
	else
		table_add(sheet->table, json_object_get_string(json_get(field, "offset")));
	if (json_get(field, "bit_size"))
		table_addf(sheet->table, ":%" PRId64, json_get_int(field, "bit_size"));
	else
		table_add(sheet->table, json_object_get_string(json_get(field, "size")));
	if (sheet->with_counts)
		event_columns_add_cells(sheet->report, counts, json_get(sheet->report, "counts"),
					sheet->table);
	table_addf(sheet->table, "%*s%s", (int)CLAMP(depth * INDENT, 0, MAX_INDENT), "", text);
	g_free(text);
}

static void mark_line(struct sheet *sheet, int64_t offset, int64_t depth)
{
	int64_t line = offset / sheet->line_size, past = offset % sheet->line_size;
	g_autofree char *ago =
		past ? g_strdup_printf(", %" PRId64 " bytes ago", past) : g_strdup("");

	if (line > sheet->line)
		add_row(sheet, NULL, NULL, depth,
			g_strdup_printf("/* --- cache line %" PRId64 " starts at %" PRId64
					"%s --- */",
					line, offset - past, ago));
	sheet->line = MAX(sheet->line, line);
}

static void add_field(struct sheet *sheet, const json_object *field, int64_t depth)
{
	GString *text = g_string_new(report_text(field, "declaration"));

	if (json_get(field, "bit_size"))
		g_string_append_printf(text, ":%" PRId64, json_get_int(field, "bit_size"));
	if (json_get_bool(field, "starts_line"))
		g_string_append_printf(text, " __attribute__((aligned(%" PRId64 ")))",
				       sheet->line_size);
	g_string_append_c(text, ';');
	if (json_get_bool(field, "base"))
		g_string_append(text, " /* base */");
	if (json_get_bool(field, "contended"))
		g_string_append(text, " /* contended */");
	if (json_get_bool(field, "hot"))
		g_string_append(text, " /* hot */");
	mark_line(sheet, json_get_int(field, "offset"), depth);
	add_row(sheet, field, json_get(field, "counts"), depth, g_string_free(text, FALSE));
}

static char *describe_bits(int64_t bits)
{
	const char *plural = bits / 8 == 1 ? "" : "s";

	if (bits % 8)
		return g_strdup_printf("%" PRId64 " bit%s", bits, bits == 1 ? "" : "s");
	return g_strdup_printf("%" PRId64 " byte%s", bits / 8, plural);
}

/* Returns the unused bits among the outermost members. A hole is listed after nested members. */
static int64_t add_fields(struct sheet *sheet, const json_object *fields, size_t *next,
			  int64_t depth)
{
	int64_t unused = 0;

	while (*next < json_length(fields)) {
		json_object *field = json_object_array_get_idx(fields, *next);
		int64_t hole = json_get_int(field, "hole_bits");
		g_autofree char *amount = describe_bits(hole);

		if (json_get_int(field, "depth") < depth)
			break;
		add_field(sheet, field, depth);
		++*next;
		add_fields(sheet, fields, next, depth + 1);
		if (hole)
			add_row(sheet, NULL, NULL, depth,
				g_strdup_printf("/* %s unused */", amount));
		unused += hole;
	}
	return unused;
}

static bool any_samples(const json_object *counts)
{
	for (size_t i = 0; i < json_length(counts); i++)
		if (json_get_int(json_object_array_get_idx(counts, i), "samples"))
			return true;
	return false;
}

static void print_layout(const json_object *report)
{
	AUTO(table) *table = table_create();
	struct sheet sheet = sheet_start(report, table, true);
	int64_t size = json_get_int(report, "size");
	int64_t lines = (size + sheet.line_size - 1) / sheet.line_size;
	g_autofree char *unused = NULL;
	size_t next = 0;

	add_row(&sheet, NULL, json_get(report, "counts"), 0,
		g_strdup_printf("%s {", report_text(report, "type")));
	unused = describe_bits(add_fields(&sheet, json_get(report, "fields"), &next, 1));
	if (any_samples(json_get(report, "uncertain")))
		add_row(&sheet, NULL, json_get(report, "uncertain"), 1,
			g_strdup("/* could be any of several fields */"));
	add_row(&sheet, NULL, NULL, 0,
		g_strdup_printf("}; /* %" PRId64 " bytes, %" PRId64 " cache line%s, %s unused */",
				size, lines, lines == 1 ? "" : "s", unused));
	table_print(table);
}

static void print_suggestion(const json_object *report, const json_object *suggestion)
{
	json_object *fields = json_get(suggestion, "fields");
	AUTO(table) *table = table_create();
	struct sheet sheet = sheet_start(report, table, false);

	if (!json_length(fields)) {
		terminal_say("No change is suggested: %s.", report_text(suggestion, "reason"));
		return;
	}
	terminal_say("Suggested order. Cache lines that the hot fields touch: %" PRId64
		     " before, %" PRId64 " after.",
		     json_get_int(suggestion, "lines_before"),
		     json_get_int(suggestion, "lines_after"));
	putchar('\n');
	add_row(&sheet, NULL, NULL, 0, g_strdup_printf("%s {", report_text(report, "type")));
	for (size_t i = 0; i < json_length(fields); i++)
		add_field(&sheet, json_object_array_get_idx(fields, i), 1);
	add_row(&sheet, NULL, NULL, 0,
		g_strdup_printf("}; /* %" PRId64 " bytes */", json_get_int(suggestion, "size")));
	table_print(table);
}

static void print(const json_object *report)
{
	json_object *contended = json_get(report, "contended_lines");

	report_print_heading(report);
	print_layout(report);
	putchar('\n');
	if (json_get(report, "suggestion")) {
		print_suggestion(report, json_get(report, "suggestion"));
		putchar('\n');
	}
	for (size_t i = 0; i < json_length(contended); i++)
		terminal_say("Cache line %s is contended: cores fight over different fields in it.",
			     json_object_get_string(json_object_array_get_idx(contended, i)));
	terminal_say("As defined in %s.", report_text(report, "object"));
	report_print_notes(report);
	event_columns_explain(report);
}

static int run(struct invocation *invocation, struct error *error)
{
	/* So that `layout struct node` needs no quotes. */
	g_autofree char *type = g_strjoinv(" ", invocation->arguments);

	param_set(invocation->params, type, type);
	return report_run(invocation, "layout", print, error);
}

const struct command layout_command = {
	.name = "layout",
	.summary = "one type's fields and cache lines, with their misses",
	.arguments = "TYPE",
	.least_arguments = 1,
	.most_arguments = 2,
	.params = PARAMS_layout,
	.details = "TYPE is a struct, class or union, or a typedef of one; 'cachectl types' lists "
		   "them.\n"
		   "\n"
		   "Examples:\n"
		   "  cachectl layout 'struct node'\n"
		   "  cachectl layout shop::Order --comm shop --suggest\n",
	.run = run,
};
