#include "model/path_parts.h"

#include <glib.h>
#include <string.h>

#include "bpf/shared/samples.h"

char *path_parts_join(const char *parts, size_t size)
{
	GString *path = g_string_new(NULL);

	for (size_t at = 0, length; at < size; at += length + 1) {
		length = strnlen(parts + at, size - at);
		/* The root of a filesystem that is not mounted is named "/". */
		if (!length || parts[at] == '/')
			continue;
		g_string_prepend_len(path, parts + at, length);
		g_string_prepend_c(path, '/');
	}
	if (size >= PATH_PARTS_SIZE)
		g_string_prepend(path, "...");
	return g_string_free(path->len ? path : g_string_append_c(path, '/'), FALSE);
}
