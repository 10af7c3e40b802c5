#include <inttypes.h>

#include "client/columns.h"
#include "client/report.h"

#define INDENT 4
#define MAX_INDENT 64

struct listing {
	const json_object *report;
	struct table *table;
	int64_t line_size;
	int64_t line; /* the last cache line that was marked */
	bool with_counts;
};

static struct listing listing_start(const json_object *report, struct table *table,
				    bool with_counts)
{
	table_add_number_columns(table, "OFFSET", "SIZE", NULL);
	if (with_counts)
		event_columns_add(report, table);
	table_add_text_column(table, "DECLARATION", CUT_END);
	return (struct listing){ report, table, MAX(json_get_int(report, "line_size"), 1), 0,
				 with_counts };
}

/* A row for `field`, or with none for a remark. Takes `text`. */
static void add_row(struct listing *listing, const json_object *field, const json_object *counts,
		    int64_t depth, char *text)
{
	if (json_get(field, "bit_offset"))
		table_addf(listing->table, "%" PRId64 ":%" PRId64, json_get_int(field, "offset"),
			   json_get_int(field, "bit_offset"));
	else
		table_add(listing->table, json_object_get_string(json_get(field, "offset")));
	if (json_get(field, "bit_size"))
		table_addf(listing->table, ":%" PRId64, json_get_int(field, "bit_size"));
	else
		table_add(listing->table, json_object_get_string(json_get(field, "size")));
	if (listing->with_counts)
		event_columns_add_cells(listing->report, counts,
					json_get(listing->report, "counts"), listing->table);
	table_addf(listing->table, "%*s%s", (int)CLAMP(depth * INDENT, 0, MAX_INDENT), "", text);
	g_free(text);
}

static void mark_line(struct listing *listing, int64_t offset, int64_t depth)
{
	int64_t line = offset / listing->line_size, past = offset % listing->line_size;
	g_autofree char *ago =
		past ? g_strdup_printf(", %" PRId64 " bytes ago", past) : g_strdup("");

	if (line > listing->line)
		add_row(listing, NULL, NULL, depth,
			g_strdup_printf("/* --- cache line %" PRId64 " starts at %" PRId64
					"%s --- */",
					line, offset - past, ago));
	listing->line = MAX(listing->line, line);
}

static void add_field(struct listing *listing, const json_object *field, int64_t depth)
{
	GString *text = g_string_new(report_text(field, "declaration"));

	if (json_get(field, "bit_size"))
		g_string_append_printf(text, ":%" PRId64, json_get_int(field, "bit_size"));
	if (json_get_bool(field, "starts_line"))
		g_string_append_printf(text, " __attribute__((aligned(%" PRId64 ")))",
				       listing->line_size);
	g_string_append_c(text, ';');
	if (json_get_bool(field, "base"))
		g_string_append(text, " /* base */");
	if (json_get_bool(field, "contended"))
		g_string_append(text, " /* contended */");
	if (json_get_bool(field, "hot"))
		g_string_append(text, " /* hot */");
	mark_line(listing, json_get_int(field, "offset"), depth);
	add_row(listing, field, json_get(field, "counts"), depth, g_string_free(text, FALSE));
}

static char *describe_bits(int64_t bits)
{
	int64_t count = bits % 8 ? bits : bits / 8;

	return g_strdup_printf("%" PRId64 " %s%s", count, bits % 8 ? "bit" : "byte",
			       count == 1 ? "" : "s");
}

/* Returns the unused bits among the outermost members. A hole is listed after nested members. */
static int64_t add_fields(struct listing *listing, const json_object *fields, size_t *next,
			  int64_t depth)
{
	int64_t unused = 0;

	while (*next < json_length(fields)) {
		json_object *field = json_at(fields, *next);
		int64_t hole = json_get_int(field, "hole_bits");
		g_autofree char *amount = describe_bits(hole);

		if (json_get_int(field, "depth") < depth)
			break;
		add_field(listing, field, depth);
		++*next;
		add_fields(listing, fields, next, depth + 1);
		if (hole)
			add_row(listing, NULL, NULL, depth,
				g_strdup_printf("/* %s unused */", amount));
		unused += hole;
	}
	return unused;
}

static bool any_samples(const json_object *counts)
{
	JSON_FOR_EACH(count, i, counts)
		if (json_get_int(count, "samples"))
			return true;
	return false;
}

static void print_layout(const json_object *report)
{
	AUTO(table) *table = table_create();
	struct listing listing = listing_start(report, table, true);
	int64_t size = json_get_int(report, "size");
	int64_t lines = (size + listing.line_size - 1) / listing.line_size;
	g_autofree char *unused = NULL;
	size_t next = 0;

	add_row(&listing, NULL, json_get(report, "counts"), 0,
		g_strdup_printf("%s {", report_text(report, "type")));
	unused = describe_bits(add_fields(&listing, json_get(report, "fields"), &next, 1));
	if (any_samples(json_get(report, "uncertain")))
		add_row(&listing, NULL, json_get(report, "uncertain"), 1,
			g_strdup("/* could be any of several fields */"));
	add_row(&listing, NULL, NULL, 0,
		g_strdup_printf("}; /* %" PRId64 " bytes, %" PRId64 " cache line%s, %s unused */",
				size, lines, lines == 1 ? "" : "s", unused));
	table_print(table);
}

static void print_suggestion(const json_object *report, const json_object *suggestion)
{
	json_object *fields = json_get(suggestion, "fields");
	AUTO(table) *table = table_create();
	struct listing listing = listing_start(report, table, false);

	if (!json_length(fields)) {
		terminal_say("No change is suggested: %s.", report_text(suggestion, "reason"));
		return;
	}
	terminal_say("Suggested order. Cache lines that the hot fields touch: %" PRId64
		     " before, %" PRId64 " after.",
		     json_get_int(suggestion, "lines_before"),
		     json_get_int(suggestion, "lines_after"));
	putchar('\n');
	add_row(&listing, NULL, NULL, 0, g_strdup_printf("%s {", report_text(report, "type")));
	JSON_FOR_EACH(field, i, fields)
		add_field(&listing, field, 1);
	add_row(&listing, NULL, NULL, 0,
		g_strdup_printf("}; /* %" PRId64 " bytes */", json_get_int(suggestion, "size")));
	table_print(table);
}

static void print(const json_object *report)
{
	report_print_heading(report);
	print_layout(report);
	putchar('\n');
	if (json_get(report, "suggestion")) {
		print_suggestion(report, json_get(report, "suggestion"));
		putchar('\n');
	}
	JSON_FOR_EACH(line, i, json_get(report, "contended_lines"))
		terminal_say("Cache line %s is contended: cores fight over different fields in it.",
			     json_object_get_string(line));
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
