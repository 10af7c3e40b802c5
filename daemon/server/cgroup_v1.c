#include "server/cgroup_v1.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define CONTAINER_ID_LENGTH 64

/* The id or name of the outermost container in a path, to free; NULL if there is none. */
static char *container_in(const char *path)
{
	static const char *const lxc_folders[] = { "/lxc.payload.", "/lxc.payload/", "/lxc/" };

	for (size_t i = 0; i < G_N_ELEMENTS(lxc_folders); i++) {
		const char *folder = strstr(path, lxc_folders[i]);
		size_t length = strlen(lxc_folders[i]);

		if (folder)
			return g_strndup(folder, length + strcspn(folder + length, "/"));
	}
	for (const char *at = path; *at;) {
		size_t digits = strspn(at, "0123456789abcdef");

		if (digits == CONTAINER_ID_LENGTH)
			return g_strndup(at, digits);
		at += digits ?: 1;
	}
	return NULL;
}

static bool is_in_a_unit(const char *path)
{
	return strstr(path, ".service") || strstr(path, ".scope");
}

/* The kernel leaves this line out if cgroup v2 has never been mounted. */
static const char *v2_path(char **lines)
{
	for (; *lines; lines++)
		if (g_str_has_prefix(*lines, "0::"))
			return *lines + strlen("0::");
	return "/";
}

enum cgroup_v1_loss cgroup_v1_judge(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	enum cgroup_v1_loss worst = CGROUP_V1_ABSENT;
	const char *known = v2_path(lines);

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
		g_autofree char *container = NULL;

		if (g_strv_length(fields) != 3 || g_str_equal(fields[0], "0"))
			continue;
		container = container_in(fields[2]);
		if (container && !strstr(known, container))
			return CGROUP_V1_HIDES_CONTAINER;
		if (g_str_equal(fields[1], "name=systemd") && is_in_a_unit(fields[2]) &&
		    g_str_equal(known, "/"))
			worst = CGROUP_V1_HIDES_UNIT;
		worst = MAX(worst, CGROUP_V1_ADDS_NOTHING);
	}
	return worst;
}
