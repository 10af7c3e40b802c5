#include "client/tree.h"

#include <string.h>

#include "client/report.h"
#include "client/table.h"
#include "common/units.h"

/* Forks beyond this many add no more indentation, so that the names stay on the screen. */
#define MAX_INDENT 40

struct branch {
	ssize_t parent; /* -1 for a root */
	size_t children;
	size_t last_child;
	int forks;
	char *indent; /* of what is drawn below it */
};

static json_object *row_at(const json_object *rows, size_t index)
{
	return json_object_array_get_idx(rows, index);
}

static struct branch *find_branches(const json_object *rows)
{
	struct branch *branches = g_new0(struct branch, json_length(rows));

	for (size_t i = 0; i < json_length(rows); i++) {
		int64_t depth = json_get_int(row_at(rows, i), "depth");
		ssize_t parent = (ssize_t)i - 1;

		while (parent >= 0 && json_get_int(row_at(rows, parent), "depth") >= depth)
			parent = branches[parent].parent;
		branches[i].parent = parent;
		if (parent >= 0) {
			branches[parent].children++;
			branches[parent].last_child = i;
		}
	}
	return branches;
}

/* An only child stands straight below its parent, as in perf, or long chains would run away. */
static char *draw_branch(struct branch *branches, size_t index)
{
	static const char *const strokes[][3] = { { "|- ", "`- ", "|  " },
						  { "├─ ", "└─ ", "│  " } };
	const char *const *stroke = strokes[terminal_has_unicode()];
	struct branch *branch = &branches[index];

	if (branch->parent < 0) {
		branch->indent = g_strdup("");
		return g_strdup("");
	}

	const struct branch *parent = &branches[branch->parent];
	bool forks = parent->children > 1 || parent->parent < 0;
	bool last = parent->last_child == index;
	const char *below = last ? "   " : stroke[2];

	branch->forks = parent->forks + forks;
	branch->indent = g_strconcat(parent->indent,
				     forks && branch->forks <= MAX_INDENT ? below : "", NULL);
	return g_strconcat(parent->indent, forks ? stroke[last] : "", NULL);
}

static const char *row_name(const json_object *row)
{
	if (json_get_bool(row, "truncated"))
		return "[truncated]";
	return json_get_text(row, "symbol")
		       ?: json_get_bool(row, "other") ? "[other]"
						      : "[unknown]";
}

static void add_part(struct table *table, double part, double whole)
{
	table_add(table, part > 0 && whole > 0 ? units_percent(part / whole).text : NULL);
}

void tree_print(const json_object *report)
{
	json_object *rows = json_get(report, "rows");
	bool callers = !g_strcmp0(json_get_text(report, "tree"), "callers");
	double total = json_get_double(json_get(report, "total"), "value");
	g_autofree char *title = report_value_title(json_get(report, "event"));
	g_autofree struct branch *branches = find_branches(rows);
	AUTO(table) *table = table_create();

	table_add_number_column(table, callers ? "SHARE" : "TOTAL");
	table_add_number_column(table, callers ? "OF CALLEE" : "SELF");
	table_add_number_column(table, title);
	table_add_text_column(table, "OBJECT", CUT_START);
	table_add_text_column(table, callers ? "FUNCTION, THEN ITS CALLERS" : "FUNCTION", CUT_END);
	for (size_t i = 0; i < json_length(rows); i++) {
		json_object *row = row_at(rows, i);
		double value = json_get_double(row, "value");
		const char *object = json_get_text(row, "object") ?: "";
		const char *slash = strrchr(object, '/');
		g_autofree char *branch = draw_branch(branches, i);

		add_part(table, value, total);
		if (!callers)
			add_part(table, json_get_double(row, "self_value"), total);
		else if (branches[i].parent >= 0)
			add_part(table, value,
				 json_get_double(row_at(rows, branches[i].parent), "value"));
		else
			table_add(table, NULL);
		table_add(table, units_value(value, report_unit(report)).text);
		table_add(table, slash ? slash + 1 : object);
		table_addf(table, "%s%s", branch, row_name(row));
	}
	for (size_t i = 0; i < json_length(rows); i++)
		g_free(branches[i].indent);
	report_print_heading(report);
	if (json_length(rows))
		table_print(table);
	report_print_notes(report);
}
