/* Paths that more than one role must agree on. The caller frees what is not const. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define DEFAULT_SOCKET "/run/cachemon/cachemon.sock"
#define DEBUG_ROOT "/usr/lib/debug"

/* Where the file for a build id, in hex, is installed. A debug file's `suffix` is ".debug". */
char *paths_by_build_id(const char *build_id, const char *suffix);

/*
 * Where the debug file of the binary at `path` may be, in the order in which gdb looks. `link` is
 * the name in its .gnu_debuglink section. That and `build_id` are "" if it has none.
 */
GPtrArray *paths_of_debug_file(const char *path, const char *build_id, const char *link);

/* What follows the last slash, or else all of it. */
static inline const char *paths_file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* Whether a file at this path is likely to come from one of the distribution's packages. */
bool paths_is_packaged(const char *path);
