/* A report's rows as CSV and as JSON Lines. Each row says what event it holds. */
#include "common/clock.h"
#include "common/containers.h"
#include "common/text.h"
#include "export/export.h"

struct sheet {
	GString *out;
	const struct profile *profile;
	const GPtrArray *columns;
	struct origin origin; /* jsonl only */
};

typedef void row_writer(const struct sheet *sheet, json_object *row);

static GPtrArray *list_columns(const struct keys *keys)
{
	static const char *const totals[] = { "other",	"samples", "value", "event",
					      "native", "unit",	   "source" };
	GPtrArray *columns = g_ptr_array_new();
	const char *member;

	for (size_t i = 0; i < keys->count; i++)
		for (size_t at = 0; (member = key_member(keys->keys[i]->id, at)); at++)
			if (!g_ptr_array_find_with_equal_func(columns, member, g_str_equal, NULL))
				g_ptr_array_add(columns, (void *)member);
	for (size_t i = 0; i < G_N_ELEMENTS(totals); i++)
		g_ptr_array_add(columns, (void *)totals[i]);
	return columns;
}

static json_object *describe_row(const struct grouping *grouping, const struct row *row)
{
	json_object *described = json_object_new_object();

	grouping_describe_row(grouping, row, described);
	json_set_bool(described, "other", !row->example);
	json_set_int(described, "samples", row->samples);
	json_set_int(described, "value", row->value);
	export_describe_row_event(&grouping->profile->event, described);
	return described;
}

/* `write` is first called with no row, for a heading. */
static int write_rows(struct query *query, const struct selection *selection,
		      const char *usual_keys, row_writer *write, struct sheet sheet)
{
	g_autoptr(GPtrArray) columns = NULL;
	AUTO(profile) *profile = NULL;
	AUTO(grouping) *grouping = NULL;
	struct keys keys;
	int result = keys_parse(param_get(query->params, by) ?: usual_keys, &keys, &query->error);

	result = result ?: export_load(query, selection, keys.details, &profile);
	result = result ?: grouping_create(query, profile, &keys, &grouping);
	if (result != 0)
		return result;
	sheet.profile = profile;
	sheet.columns = columns = list_columns(&keys);
	write(&sheet, NULL);
	for (guint i = 0; i < MIN(grouping->rows->len, selection->limit); i++) {
		g_autoptr(json_object) row =
			describe_row(grouping, g_ptr_array_index(grouping->rows, i));

		write(&sheet, row);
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

static void write_csv(const struct sheet *sheet, json_object *row)
{
	ARRAY_FOR_EACH(const char, column, i, sheet->columns) {
		if (row)
			put_csv_cell(sheet->out, json_get(row, column));
		else
			g_string_append(sheet->out, column);
		g_string_append_c(sheet->out, i + 1 < sheet->columns->len ? ',' : '\n');
	}
}

int export_csv(struct query *query, const struct selection *selection, GString *out)
{
	return write_rows(query, selection, "process,symbol", write_csv,
			  (struct sheet){ .out = out });
}

static void write_jsonl(const struct sheet *sheet, json_object *row)
{
	const struct profile *profile = sheet->profile;
	json_object *service;

	if (!row)
		return;
	origin_describe(&sheet->origin, &profile->event, row);
	if (json_object_object_get_ex(row, "cgroup_name", &service))
		json_object_object_add(row, "service", json_object_get(service));
	if (profile->details & DETAIL_TIME)
		json_set_int(row, "seconds", profile->selection.step / NS_PER_S);
	json_append_line(sheet->out, row);
}

int export_jsonl(struct query *query, const struct selection *asked, GString *out)
{
	struct selection selection = *asked;
	struct sheet sheet = { .out = out };

	selection.step = NS_PER_S; /* as narrow as the buckets allow */
	return origin_init(&sheet.origin, query)
		       ?: write_rows(query, &selection, "time,comm,cgroup,object,symbol",
				     write_jsonl, sheet);
}
