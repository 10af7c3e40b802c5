/* A report's rows as CSV and as JSON Lines. Each row says what event it holds. */
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/containers.h"
#include "base/text.h"
#include "export/export.h"

typedef void row_writer(GString *out, const struct profile *profile, const GPtrArray *columns,
			json_object *row);

static GPtrArray *list_columns(const struct keys *keys)
{
	static const char *const totals[] = { "other",	"samples", "value", "event",
					      "native", "unit",	   "source" };
	GPtrArray *columns = g_ptr_array_new();

	for (size_t i = 0; i < keys->count; i++)
		for (const char *const *member = keys->keys[i]->members; *member; member++)
			if (!g_ptr_array_find_with_equal_func(columns, *member, g_str_equal, NULL))
				g_ptr_array_add(columns, (void *)*member);
	for (size_t i = 0; i < G_N_ELEMENTS(totals); i++)
		g_ptr_array_add(columns, (void *)totals[i]);
	return columns;
}

static json_object *describe_row(const struct grouping *grouping, const struct row *row,
				 json_object *event)
{
	static const char *const copied[] = { "native", "unit", "source" };
	json_object *described = json_object_new_object();

	grouping_describe_row(grouping, row, described);
	json_set_bool(described, "other", !row->example);
	json_set_int(described, "samples", row->samples);
	json_set_int(described, "value", row->value);
	json_set_text(described, "event", json_get_text(event, "name"));
	for (size_t i = 0; i < G_N_ELEMENTS(copied); i++)
		json_set_text(described, copied[i], json_get_text(event, copied[i]));
	return described;
}

/* `write` is first called with no row, for a heading. */
static int write_rows(struct query *query, const struct selection *selection,
		      const char *usual_keys, row_writer *write, GString *out)
{
	g_autoptr(GPtrArray) columns = NULL;
	AUTO(profile) *profile = NULL;
	AUTO(grouping) *grouping = NULL;
	struct keys keys;
	int result =
		keys_parse(json_get_text(query->params, "by") ?: usual_keys, &keys, &query->error);

	result = result ?: export_load(query, selection, keys.details, &profile);
	result = result ?: grouping_create(query, profile, &keys, &grouping);
	if (result != 0)
		return result;
	columns = list_columns(&keys);
	write(out, profile, columns, NULL);
	for (guint i = 0; i < MIN(grouping->rows->len, selection->limit); i++) {
		g_autoptr(json_object) row =
			describe_row(grouping, g_ptr_array_index(grouping->rows, i),
				     json_get(query->result, "event"));

		write(out, profile, columns, row);
	}
	return 0;
}

static void put_csv_text(GString *out, const char *text)
{
	g_autofree char *printable = text_printable(text);
	const char *first = printable + strspn(printable, " ");

	g_string_append_c(out, '"');
	/* A spreadsheet would run it as a formula, quoted or not. */
	if (*first && strchr("=+-@", *first))
		g_string_append_c(out, '\'');
	for (const char *at = printable; *at; at++)
		g_string_append_len(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
	g_string_append_c(out, '"');
}

static void put_csv_cell(GString *out, json_object *cell)
{
	g_autoptr(GString) joined = g_string_new(NULL);

	for (size_t i = 0; i < json_length(cell); i++)
		g_string_append_printf(joined, "%s%s", i ? ";" : "",
				       json_object_get_string(json_object_array_get_idx(cell, i))
					       ?: "[unknown]");
	if (json_object_is_type(cell, json_type_array))
		put_csv_text(out, joined->str);
	else if (json_object_is_type(cell, json_type_string))
		put_csv_text(out, json_object_get_string(cell));
	else if (cell)
		g_string_append(out, json_line(cell));
}

static void write_csv(GString *out, const struct profile *profile G_GNUC_UNUSED,
		      const GPtrArray *columns, json_object *row)
{
	ARRAY_FOR_EACH(const char, column, columns) {
		if (row)
			put_csv_cell(out, json_get(row, column));
		else
			g_string_append(out, column);
		g_string_append_c(out, column_at + 1 < columns->len ? ',' : '\n');
	}
}

int export_csv(struct query *query, const struct selection *selection, GString *out)
{
	return write_rows(query, selection, "process,symbol", write_csv, out);
}

static void write_jsonl(GString *out, const struct profile *profile,
			const GPtrArray *columns G_GNUC_UNUSED, json_object *row)
{
	struct utsname system;

	if (!row)
		return;
	uname(&system);
	json_set_text(row, "host", system.nodename);
	if (profile->details & DETAIL_TIME)
		json_set_int(row, "seconds", profile->selection.step / NS_PER_S);
	json_append_line(out, row);
}

int export_jsonl(struct query *query, const struct selection *asked, GString *out)
{
	struct selection selection = *asked;

	selection.step = NS_PER_S; /* as narrow as the buckets allow */
	return write_rows(query, &selection, "time,comm,cgroup,object,symbol", write_jsonl, out);
}
