/* One line for each stack, "process;outer;inner value", as flame graph tools read it. */
#include <inttypes.h>

#include "common/containers.h"
#include "export/export.h"
#include "export/frames.h"

static int compare_lines(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return strcmp(a, b);
}

static gboolean write_line(void *line, void *value, void *out)
{
	g_string_append_printf(out, "%s %" PRIdPTR "\n", (const char *)line, (intptr_t)value);
	return FALSE;
}

/* The format has no escapes, so a ; within a name becomes a colon. */
static char *join(const GPtrArray *path)
{
	GString *line = g_string_new(NULL);

	ARRAY_FOR_EACH(const char, name, i, path) {
		size_t start = g_string_append(line, i ? ";" : "")->len;

		g_strdelimit(g_string_append(line, name)->str + start, ";", ':');
	}
	return g_string_free(line, FALSE);
}

int export_folded(struct query *query, const struct selection *selection, GString *out)
{
	g_autoptr(GTree) lines = g_tree_new_full(compare_lines, NULL, g_free, NULL);
	g_autoptr(GPtrArray) path = g_ptr_array_new();
	AUTO(frame_names) *names = frame_names_create();
	AUTO(profile) *profile = NULL;
	int result = export_load(query, selection, DETAIL_PROCESS | DETAIL_STACK, &profile);

	if (result != 0)
		return result;
	ARRAY_FOR_EACH(const struct sample, sample, i, profile->entries) {
		char *line;

		frame_names_path(names, sample, path);
		line = join(path);
		g_tree_insert(lines, line,
			      ID_KEY((intptr_t)g_tree_lookup(lines, line) + sample->value));
	}
	g_tree_foreach(lines, write_line, out);
	return 0;
}
