#include "store/state_folder.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "store/state_files.h"

void state_folder_init(struct state_folder *folder)
{
	*folder = (struct state_folder){ getcwd(NULL, 0), -1 };
}

void state_folder_clear(struct state_folder *folder)
{
	g_clear_pointer(&folder->path, free);
	fd_close(&folder->lock);
}

/*
 * Unlike a look at the path, this needs no right to the directories above. glibc's getcwd() would
 * not tell a deleted directory from one whose disk has been unmounted lazily.
 */
enum folder_fate state_folder_fate(const struct state_folder *folder)
{
	char path[PATH_MAX];

	if (!folder->path)
		return FOLDER_IN_PLACE;
	if (syscall(SYS_getcwd, path, sizeof(path)) < 0)
		return errno == ENOENT ? FOLDER_DELETED : FOLDER_IN_PLACE;
	return g_str_equal(path, folder->path) ? FOLDER_IN_PLACE : FOLDER_MOVED;
}

int state_folder_claim_again(const struct state_folder *folder)
{
	AUTO_FD int directory = -1;
	struct stat status;

	g_mkdir_with_parents(folder->path, 0700);
	directory = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (directory < 0 || fstat(directory, &status) || status.st_uid != geteuid() ||
	    state_files_recognise(directory) <= 0 || flock(directory, LOCK_EX | LOCK_NB) ||
	    fchmod(directory, 0700))
		return -1;
	return fd_steal(&directory);
}

void state_folder_enter(struct state_folder *folder, int directory)
{
	fd_close(&folder->lock);
	folder->lock = directory;
	if (fchdir(directory))
		fd_close(&folder->lock);
}

static bool is_out_of_reach(const char *cache)
{
	g_autofree char *inside = g_strconcat(cache, "/.", NULL);

	return access(inside, R_OK | W_OK) && (errno == EACCES || errno == ENOTDIR);
}

/* Under the unit, only the directory that was there at the start is mounted to be written. */
static char *remedy_for(const char *path)
{
	g_autofree char *parent = g_path_get_dirname(path);
	struct statvfs filesystem;

	if (statvfs(parent, &filesystem) == 0 && filesystem.f_flag & ST_RDONLY)
		return g_strdup("restart cachemond, which cannot write to a new one until then");
	return g_strdup_printf("make it again, owned by user %u, or restart cachemond", geteuid());
}

bool state_folder_is_amiss(const struct state_folder *folder, struct error *error)
{
	static const char *const caches[] = { OBJECTS_FOLDER, DEBUGINFOD_FOLDER };
	enum folder_fate fate = state_folder_fate(folder);

	if (fate != FOLDER_IN_PLACE) {
		g_autofree char *remedy = remedy_for(folder->path);

		error_format(error, "the state directory %s was %s: %s", folder->path,
			     fate == FOLDER_MOVED
				     ? "moved or unmounted, and samples go to where it is now"
				     : "deleted",
			     remedy);
		return true;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(caches); i++) {
		if (!is_out_of_reach(caches[i]))
			continue;
		error_format(
			error,
			"nothing can be cached in %s/%s, which is not a directory that user %u "
			"may write: remove it",
			folder->path ?: ".", caches[i], geteuid());
		return true;
	}
	return false;
}
