#include "client/keys.h"

#include <inttypes.h>

#include "common/containers.h"
#include "common/moment.h"

#define COLUMN_PLACES 100

struct keys {
	GPtrArray *columns; /* of struct key_column */
	GHashTable *paths; /* a file name's one path in this report, or NULL if it has several */
};

struct cell {
	const struct keys *keys;
	const json_object *row;
	json_object *value; /* the column's member of the row */
};

/* A COLUMN of common/protocol/keys.def. */
struct key_column {
	enum key_id key;
	int place;
	const char *member;
	struct table_column style;
	/* Called only if the member is not null. The caller frees the text. */
	char *(*format)(const struct cell *cell);
	const char *if_null;
};

static const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

static char *format_plain(const struct cell *cell)
{
	return g_strdup(json_object_get_string(cell->value));
}

static char *format_time(const struct cell *cell)
{
	return g_strdup(moment_format(json_object_get_int64(cell->value)).text);
}

static char *format_cgroup(const struct cell *cell)
{
	const char *name = json_get_text(cell->row, "cgroup_name");

	return name && *name ? g_strdup(name) : format_plain(cell);
}

static char *format_file_name(const struct cell *cell)
{
	const char *path = json_object_get_string(cell->value), *name = file_name(path);

	return g_strdup(g_hash_table_lookup(cell->keys->paths, name) ? name : path);
}

static char *format_build_id(const struct cell *cell)
{
	return g_strndup(json_object_get_string(cell->value), 12);
}

static char *format_hex(const struct cell *cell)
{
	return g_strdup_printf("0x%" PRIx64, (uint64_t)json_object_get_int64(cell->value));
}

static char *format_latency(const struct cell *cell)
{
	return g_strdup_printf("%" PRId64 " ns", json_object_get_int64(cell->value));
}

static char *format_line(const struct cell *cell)
{
	return g_strdup_printf("%s:%" PRId64, json_object_get_string(cell->value),
			       json_get_int(cell->row, "line"));
}

static char *format_stack(const struct cell *cell)
{
	const json_object *row = cell->row;
	GString *text = g_string_new(json_get_bool(row, "truncated") ? "[truncated]" : "");

	JSON_FOR_EACH(frame, i, cell->value)
		g_string_append_printf(text, "%s%s", text->len ? " > " : "",
				       json_object_get_string(frame) ?: "[unknown]");
	if (!text->len && json_get_bool(row, "other"))
		g_string_append(text, "[other]");
	return g_string_free(text, FALSE);
}

static const struct key_column key_columns[] = {
#define COLUMN(key, place, member, title, style, format, if_null) \
	{ KEY_##key, place, #member, { title, style }, format_##format, if_null },
#include "common/protocol/tables.def"
};

/* This does not compile if a key has no column, or a column's member is not one of its key's. */
enum {
#define SHARED_MEMBER(key, name) key##_has_##name,
#include "common/protocol/tables.def"
};
#define COLUMN(key, place, member, ...) \
	typedef int key##_has_a_column; \
	G_STATIC_ASSERT(key##_has_##member >= 0 && place < COLUMN_PLACES);
#include "common/protocol/tables.def"
#define KEY(id, name) G_STATIC_ASSERT(sizeof(id##_has_a_column));
#include "common/protocol/tables.def"

bool keys_include(const json_object *report, enum key_id key)
{
	JSON_FOR_EACH(name, i, json_get(report, "by"))
		if (!g_strcmp0(json_object_get_string(name), key_names[key]))
			return true;
	return false;
}

static const struct key_column *column_at(const json_object *report, int place)
{
	for (size_t i = 0; i < G_N_ELEMENTS(key_columns); i++)
		if (key_columns[i].place == place && keys_include(report, key_columns[i].key))
			return &key_columns[i];
	return NULL;
}

static void note_paths(struct keys *keys, const json_object *rows)
{
	JSON_FOR_EACH(row, i, rows) {
		const char *path = json_get_text(row, "object");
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

	keys->columns = g_ptr_array_new();
	keys->paths = g_hash_table_new(g_str_hash, g_str_equal);
	for (int place = 0; place < COLUMN_PLACES; place++) {
		const struct key_column *column = column_at(report, place);

		if (column)
			g_ptr_array_add(keys->columns, (void *)column);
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
	struct cell cell = { keys, row, json_get(row, column->member) };

	if (cell.value)
		return column->format(&cell);
	if (g_str_equal(column->member, "type") && json_get_text(row, "untyped"))
		return g_strdup_printf("[unknown: %s]", json_get_text(row, "untyped"));
	return g_strdup(json_get_bool(row, "other") && *column->if_null != '-' ? "[other]"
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

		if (column->format != format_latency)
			g_string_append_printf(text, "%s\t", cell);
	}
	return g_string_free(text, FALSE);
}
