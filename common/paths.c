#include "common/paths.h"

#include <string.h>

char *paths_by_build_id(const char *build_id, const char *suffix)
{
	return g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s%s", build_id,
			       build_id + strnlen(build_id, 2), suffix);
}

GPtrArray *paths_of_debug_file(const char *path, const char *build_id, const char *link)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	g_autofree char *folder = g_path_get_dirname(path);

	if (*build_id)
		g_ptr_array_add(paths, paths_by_build_id(build_id, ".debug"));
	if (*link) {
		g_ptr_array_add(paths, g_build_filename(folder, link, NULL));
		g_ptr_array_add(paths, g_build_filename(folder, ".debug", link, NULL));
		g_ptr_array_add(paths, g_build_filename(DEBUG_ROOT, folder, link, NULL));
	}
	return paths;
}

bool paths_is_packaged(const char *path)
{
	return g_str_has_prefix(path, "/usr/") && !g_str_has_prefix(path, "/usr/local/");
}
