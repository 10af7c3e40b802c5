#include "client/keys.h"

#include <inttypes.h>

#include "common/containers.h"
#include "common/moment.h"

struct keys {
	GPtrArray *columns; /* of struct key_column */
	GHashTable *paths; /* a file name's one path in this report, or NULL if it has several */
};

struct key_column {
	const char *keys; /* those that bring it in, each with a space on both sides */
	const char *member;
	struct table_column style;
	/* Called only if the member is not null; without it the member is shown as it is. */
	char *(*format)(const struct keys *keys, const json_object *row);
	const char *if_null;
};

static const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

static const char *member_text(const json_object *row, const char *member)
{
	return json_object_get_string(json_get(row, member));
}

static char *format_time(const struct keys *keys G_GNUC_UNUSED, const json_object *row)
{
	return g_strdup(moment_format(json_get_int(row, "time")).text);
}

static char *format_cgroup(const struct keys *keys G_GNUC_UNUSED, const json_object *row)
{
	const char *name = json_get_text(row, "cgroup_name");

	return g_strdup(name && *name ? name : member_text(row, "cgroup"));
}

static char *format_file_name(const struct keys *keys, const json_object *row)
{
	const char *path = member_text(row, "object"), *name = file_name(path);

	return g_strdup(g_hash_table_lookup(keys->paths, name) ? name : path);
}

static char *format_build_id(const struct keys *keys G_GNUC_UNUSED, const json_object *row)
{
	return g_strndup(member_text(row, "build_id"), 12);
}

static char *format_offset(const struct keys *keys G_GNUC_UNUSED, const json_object *row)
{
	return g_strdup_printf("0x%" PRIx64, (uint64_t)json_get_int(row, "offset"));
}

static char *format_line(const struct keys *keys G_GNUC_UNUSED, const json_object *row)
{
	return g_strdup_printf("%s:%" PRId64, member_text(row, "file"), json_get_int(row, "line"));
}

static char *format_stack(const struct keys *keys G_GNUC_UNUSED, const json_object *row)
{
	json_object *stack = json_get(row, "stack");
	GString *text = g_string_new(json_get_bool(row, "truncated") ? "[truncated]" : "");

	for (size_t i = 0; i < json_length(stack); i++) {
		const char *frame = json_object_get_string(json_object_array_get_idx(stack, i));

		g_string_append_printf(text, "%s%s", text->len ? " > " : "",
				       frame ? frame : "[unknown]");
	}
	if (!text->len && json_get_bool(row, "other"))
		g_string_append(text, "[other]");
	return g_string_free(text, FALSE);
}

/* In the order shown, long names last. Of two for one member, the first that applies is used. */
static const struct key_column key_columns[] = {
	{ " time ", "time", { .title = "WHEN" }, format_time, "-" },
	{ " process ", "pid", { "PID", .right = true }, NULL, "-" },
	{ " process comm ", "comm", { "COMMAND", .cut = CUT_END }, NULL, "[unknown]" },
	{ " cgroup ", "cgroup", { "CGROUP", .cut = CUT_PATH }, format_cgroup, "[unknown]" },
	{ " object ", "build_id", { "BUILD ID", .cut = CUT_END }, format_build_id, "-" },
	{ " object ", "object", { "OBJECT", .cut = CUT_PATH }, NULL, "[unknown]" },
	{ " symbol address ",
	  "object",
	  { "OBJECT", .cut = CUT_PATH },
	  format_file_name,
	  "[unknown]" },
	{ " address ", "offset", { "OFFSET", .right = true }, format_offset, "-" },
	{ " line ", "file", { "LINE", .cut = CUT_START }, format_line, "[unknown]" },
	{ " type field ", "type", { "TYPE", .cut = CUT_SYMBOL }, NULL, "[unknown]" },
	{ " field ", "field_offset", { "AT", .right = true }, NULL, "-" },
	{ " field ", "field", { "FIELD", .cut = CUT_START }, NULL, "-" },
	{ " symbol address ", "symbol", { "SYMBOL", .cut = CUT_SYMBOL }, NULL, "[unknown]" },
	{ " stack ", "stack", { "STACK", .cut = CUT_START }, format_stack, "[unknown]" },
};

/* Whether any of the report's keys is in a list with spaces around each. */
static bool grouped_by_any(const json_object *report, const char *list)
{
	json_object *by = json_get(report, "by");

	for (size_t i = 0; i < json_length(by); i++) {
		const char *key = json_object_get_string(json_object_array_get_idx(by, i));
		g_autofree char *spaced = g_strconcat(" ", key, " ", NULL);

		if (key && strstr(list, spaced))
			return true;
	}
	return false;
}

bool keys_include(const json_object *report, const char *key)
{
	g_autofree char *list = g_strconcat(" ", key, " ", NULL);

	return grouped_by_any(report, list);
}

static void note_paths(struct keys *keys, const json_object *rows)
{
	for (size_t i = 0; i < json_length(rows); i++) {
		const char *path = json_get_text(json_object_array_get_idx(rows, i), "object");
		void *known;

		if (!path)
			continue;
		if (!g_hash_table_lookup_extended(keys->paths, file_name(path), NULL, &known))
			g_hash_table_insert(keys->paths, (void *)file_name(path), (void *)path);
		else if (g_strcmp0(known, path) != 0)
			g_hash_table_insert(keys->paths, (void *)file_name(path), NULL);
	}
}

struct keys *keys_create(const json_object *report)
{
	struct keys *keys = g_new(struct keys, 1);
	const char *last_member = "";

	keys->columns = g_ptr_array_new();
	keys->paths = g_hash_table_new(g_str_hash, g_str_equal);
	for (size_t i = 0; i < G_N_ELEMENTS(key_columns); i++) {
		const struct key_column *column = &key_columns[i];

		if (grouped_by_any(report, column->keys) &&
		    !g_str_equal(column->member, last_member)) {
			g_ptr_array_add(keys->columns, (void *)column);
			last_member = column->member;
		}
	}
	note_paths(keys, json_get(report, "rows"));
	return keys;
}

void keys_destroy(struct keys *keys)
{
	g_ptr_array_unref(keys->columns);
	g_hash_table_unref(keys->paths);
	g_free(keys);
}

void keys_add_columns(const struct keys *keys, struct table *table)
{
	ARRAY_FOR_EACH(const struct key_column, column, i, keys->columns)
		table_add_column(table, column->style);
}

static char *cell_text(const struct keys *keys, const struct key_column *column,
		       const json_object *row)
{
	if (json_get(row, column->member))
		return column->format ? column->format(keys, row)
				      : g_strdup(member_text(row, column->member));
	if (g_str_equal(column->member, "type") && json_get_text(row, "untyped"))
		return g_strdup_printf("[unknown: %s]", json_get_text(row, "untyped"));
	return g_strdup(json_get_bool(row, "other") && *column->if_null == '[' ? "[other]"
									       : column->if_null);
}

void keys_add_cells(const struct keys *keys, struct table *table, const json_object *row)
{
	ARRAY_FOR_EACH(const struct key_column, column, i, keys->columns) {
		g_autofree char *text = cell_text(keys, column, row);

		table_add(table, text);
	}
}

char *keys_text(const struct keys *keys, const json_object *row)
{
	GString *text = g_string_new(NULL);

	ARRAY_FOR_EACH(const struct key_column, column, i, keys->columns) {
		g_autofree char *cell = cell_text(keys, column, row);

		g_string_append_printf(text, "%s\t", cell);
	}
	return g_string_free(text, FALSE);
}
