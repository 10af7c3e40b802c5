#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/log.h"
#include "store/state_dir.h"

static const struct {
	const char *name;
	const char *contents;
} caches[] = {
	{ OBJECTS_FOLDER, "\\.(code|debug)$|^incoming$" },
	{ DEBUGINFOD_FOLDER, "^[0-9a-f]+$|^fetching$" },
};

bool state_dir_is_own_name(const char *name)
{
	return g_str_has_prefix(name, STORE_FILE) || g_str_equal(name, OBJECTS_FOLDER) ||
	       g_str_equal(name, DEBUGINFOD_FOLDER);
}

void state_dir_make_cache(const char *path)
{
	struct stat status;

	/* The last owner could have pointed it at our other files, which the cache would delete. */
	if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode) && unlink(path) == 0)
		log_line("%s in the state directory was a link, and is now a folder", path);
	if (access(path, W_OK) && errno == EACCES)
		rmdir(path);
	mkdir(path, 0700);
}

char **state_dir_list(int directory)
{
	struct dirent **entries;
	int count = scandirat(directory, ".", &entries, NULL, NULL);
	g_autoptr(GStrvBuilder) names = NULL;

	if (count < 0)
		return NULL;
	names = g_strv_builder_new();
	for (int i = 0; i < count; i++) {
		if (!g_str_equal(entries[i]->d_name, ".") && !g_str_equal(entries[i]->d_name, ".."))
			g_strv_builder_add(names, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return g_strv_builder_end(names);
}

/* The name alone proves nothing: a Git repository has its `objects` too. */
static bool has_cache(int directory, const char *name, const char *contents)
{
	AUTO_FD int cache =
		openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	g_auto(GStrv) names = cache >= 0 ? state_dir_list(cache) : NULL;
	struct stat status;

	if (!names || fstat(cache, &status) || status.st_mode & (S_IRWXG | S_IRWXO))
		return false;
	for (char **entry = names; *entry; entry++)
		if (!g_regex_match_simple(contents, *entry, G_REGEX_RAW, 0))
			return false;
	return true;
}

int state_dir_recognise(int directory)
{
	g_auto(GStrv) names = state_dir_list(directory);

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

void state_dir_init(struct state_dir *dir)
{
	*dir = (struct state_dir){ getcwd(NULL, 0), -1 };
}

void state_dir_clear(struct state_dir *dir)
{
	g_clear_pointer(&dir->path, free);
	fd_close(&dir->lock);
}

/*
 * Unlike stat() on the path, this needs no access to the parent directories. glibc's getcwd() would
 * not tell a deleted directory from one whose disk has been unmounted lazily.
 */
enum state_dir_location state_dir_locate(const struct state_dir *dir)
{
	char path[PATH_MAX];

	if (!dir->path)
		return STATE_DIR_IN_PLACE;
	if (syscall(SYS_getcwd, path, sizeof(path)) < 0)
		return errno == ENOENT ? STATE_DIR_DELETED : STATE_DIR_IN_PLACE;
	return g_str_equal(path, dir->path) ? STATE_DIR_IN_PLACE : STATE_DIR_MOVED;
}

int state_dir_make_again(const struct state_dir *dir)
{
	AUTO_FD int directory = -1;
	struct stat status;

	g_mkdir_with_parents(dir->path, 0700);
	directory = open(dir->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (directory < 0 || fstat(directory, &status) || status.st_uid != geteuid() ||
	    state_dir_recognise(directory) <= 0 || flock(directory, LOCK_EX | LOCK_NB) ||
	    fchmod(directory, 0700))
		return -1;
	return fd_steal(&directory);
}

void state_dir_enter(struct state_dir *dir, int directory)
{
	fd_close(&dir->lock);
	dir->lock = directory;
	if (fchdir(directory))
		fd_close(&dir->lock);
}

static bool is_unusable(const char *cache)
{
	g_autofree char *inside = g_strconcat(cache, "/.", NULL);

	return access(inside, R_OK | W_OK) && (errno == EACCES || errno == ENOTDIR);
}

/* Under systemd, only the original directory is mounted writable, and its parent is not. */
static char *remedy_for(const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);
	struct statvfs filesystem;

	if (statvfs(parent, &filesystem) == 0 && filesystem.f_flag & ST_RDONLY)
		return g_strdup("restart cachemond, which cannot write to a new one until then");
	return g_strdup_printf("make it again, owned by user %u, or restart cachemond", geteuid());
}

bool state_dir_has_problem(const struct state_dir *dir, struct error *error)
{
	enum state_dir_location location = state_dir_locate(dir);

	if (location != STATE_DIR_IN_PLACE) {
		g_autofree char *remedy = remedy_for(dir->path);

		error_format(error, "the state directory %s was %s: %s", dir->path,
			     location == STATE_DIR_MOVED
				     ? "moved or unmounted, and samples go to where it is now"
				     : "deleted",
			     remedy);
		return true;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(caches); i++) {
		if (!is_unusable(caches[i].name))
			continue;
		error_format(
			error,
			"nothing can be cached in %s/%s, which is not a directory that user %u "
			"may write: remove it",
			dir->path ?: ".", caches[i].name, geteuid());
		return true;
	}
	return false;
}

/* More than a new database needs, with its log. */
#define NEEDED_BYTES (1 << 20)
#define NEEDED_FILES 4

enum disk_state state_dir_disk(void)
{
	struct statvfs disk;

	if (statvfs(".", &disk))
		return DISK_WRITABLE;
	if (disk.f_flag & ST_RDONLY)
		return DISK_READ_ONLY;
	/* A filesystem with no limit reports a total of 0. */
	if ((disk.f_blocks && disk.f_bavail * disk.f_frsize < NEEDED_BYTES) ||
	    (disk.f_files && disk.f_favail < NEEDED_FILES))
		return DISK_FULL;
	return DISK_WRITABLE;
}

bool state_dir_is_immutable(void)
{
	struct stat log;

	return state_dir_disk() == DISK_READ_ONLY &&
	       (stat(STORE_FILE "-wal", &log) || !log.st_size);
}

uint64_t state_dir_bytes(const char *folder, const char *prefix)
{
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	uint64_t bytes = 0;
	struct stat status;
	const char *name;

	while (listing && (name = g_dir_read_name(listing))) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		if (g_str_has_prefix(name, prefix) && lstat(path, &status) == 0)
			bytes += S_ISDIR(status.st_mode) ? state_dir_bytes(path, "")
							 : (uint64_t)status.st_size;
	}
	return bytes;
}
