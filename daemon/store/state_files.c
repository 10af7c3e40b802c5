#include "store/state_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/log.h"

static const struct {
	const char *name;
	const char *contents;
} caches[] = {
	{ OBJECTS_FOLDER, "\\.(code|debug)$|^incoming$" },
	{ DEBUGINFOD_FOLDER, "^[0-9a-f]+$|^fetching$" },
};

bool state_files_include(const char *name)
{
	return g_str_has_prefix(name, STORE_FILE) || g_str_equal(name, OBJECTS_FOLDER) ||
	       g_str_equal(name, DEBUGINFOD_FOLDER);
}

void state_files_make_cache(const char *path)
{
	struct stat status;

	/* The last owner could have pointed it at our other files, which the cache would delete. */
	if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && unlink(path) == 0)
		log_line("%s in the state directory was a link, and is now a folder", path);
	if (access(path, W_OK) && errno == EACCES)
		rmdir(path);
	mkdir(path, 0700);
}

char **state_files_list(int directory)
{
	struct dirent **entries;
	int count = scandirat(directory, ".", &entries, NULL, NULL);
	GPtrArray *names;

	if (count < 0)
		return NULL;
	names = g_ptr_array_new();
	for (int i = 0; i < count; i++) {
		if (!g_str_equal(entries[i]->d_name, ".") && !g_str_equal(entries[i]->d_name, ".."))
			g_ptr_array_add(names, g_strdup(entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	g_ptr_array_add(names, NULL);
	return (char **)g_ptr_array_free(names, false);
}

/* The name alone proves nothing: a Git repository has its `objects` too. */
static bool has_cache(int directory, const char *name, const char *contents)
{
	AUTO_FD int cache =
		openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	g_auto(GStrv) names = cache >= 0 ? state_files_list(cache) : NULL;
	struct stat status;

	if (!names || fstat(cache, &status) || status.st_mode & (S_IRWXG | S_IRWXO))
		return false;
	for (char **entry = names; *entry; entry++)
		if (!g_regex_match_simple(contents, *entry, G_REGEX_RAW, 0))
			return false;
	return true;
}

int state_files_recognise(int directory)
{
	g_auto(GStrv) names = state_files_list(directory);

	if (!names)
		return -errno;
	if (g_strv_contains((const char *const *)names, STORE_FILE))
		return 1;
	for (size_t i = 0; i < G_N_ELEMENTS(caches); i++)
		if (has_cache(directory, caches[i].name, caches[i].contents))
			return 1;
	for (char **name = names; *name; name++)
		if (!g_str_has_prefix(*name, STORE_FILE) && !g_str_equal(*name, "lost+found"))
			return 0;
	return 1;
}
