#include "opener/open_mapped.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/procfs.h"
#include "model/process.h"
#include "opener/target.h"

#define DELETED " (deleted)"
#define MAX_SEARCHED (1 << 30)
#define CHUNK (64 << 10)
#define SMALLEST_PAGE 4096

static char *path_of(const struct file_record *record)
{
	return path_parts_join(record->path,
			       record->head.size - offsetof(struct file_record, path));
}

/* By now another file may be at that address or path, perhaps put there to imitate this one. */
static bool is_the_file(int fd, const struct file_record *record)
{
	struct statfs filesystem;
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || status.st_size != record->size ||
	    clock_ns(status.st_mtim) != record->modified)
		return false;
	/* An id-mapped mount shows another owner, and an overlay another inode number. */
	if (status.st_uid != record->owner && clock_ns(status.st_ctim) != record->changed)
		return false;
	return status.st_ino == record->inode ||
	       (fstatfs(fd, &filesystem) == 0 && filesystem.f_type == OVERLAYFS_SUPER_MAGIC);
}

/* The kernel adds this to the path of an unlinked file, but a real name may end in it too. */
static void cut_deleted(char *path, const struct file_record *record)
{
	g_autofree char *seen = path_of(record);

	if (g_str_has_suffix(path, DELETED) &&
	    (!g_str_has_suffix(seen, DELETED) || g_str_has_suffix(path, DELETED DELETED)))
		path[strlen(path) - strlen(DELETED)] = '\0';
}

static int open_link(int proc, int thread, const char *link, const struct file_record *record,
		     char **path)
{
	AUTO_FD int handle = openat(thread, link, O_PATH | O_CLOEXEC);
	char own_link[32], target[PATH_MAX];
	ssize_t length;

	if (handle < 0)
		return errno == ENOENT ? -ESRCH : -errno;
	if (!is_the_file(handle, record))
		return -ESRCH;
	/* BPF sees the layer of an overlay; this is the path that the process used. */
	snprintf(own_link, sizeof(own_link), "self/fd/%d", handle);
	length = readlinkat(proc, own_link, target, sizeof(target) - 1);
	if (length > 0) {
		target[length] = '\0';
		cut_deleted(target, record);
		g_free(*path);
		*path = g_strdup(target);
	}
	return target_reopen(proc, handle);
}

static int open_through_process(int proc, int thread, const struct file_record *record, char **path)
{
	g_autoptr(FILE) maps = NULL;
	struct procfs_mapping mapping;
	char link[64] = "exe";
	int file;

	if (record->end)
		snprintf(link, sizeof(link), "map_files/%llx-%llx", record->start, record->end);
	file = open_link(proc, thread, link, record, path);
	/* map_files wants a mapping's exact bounds, and mprotect() may have changed them. */
	if (file == -ESRCH)
		maps = procfs_open(thread, "maps");
	while (file == -ESRCH && maps && procfs_next_mapping(maps, &mapping) &&
	       mapping.start < record->end)
		if (mapping.end > record->start && mapping.path[0] == '/')
			file = open_link(proc, thread, mapping.link, record, path);
	return file;
}

/* BPF's path is from the real root. A chroot hides its start, so each suffix is tried. */
static int open_by_end_of_path(int proc, int root, const struct file_record *record, char *path)
{
	for (const char *end = path; end && *end; end = strchr(end + 1, '/')) {
		struct stat status;
		AUTO_FD int file = target_open_as_user(proc, &record->by, root, end, 0, &status);

		if (file >= 0 && is_the_file(file, record)) {
			memmove(path, end, strlen(end) + 1);
			return fd_steal(&file);
		}
	}
	return -ESRCH;
}

int open_mapped(int proc, const struct file_record *record, char **path, int *root_out)
{
	AUTO_FD int thread = target_open(proc, &record->by);
	AUTO_FD int root = target_open_root(proc, thread);
	int file = -ESRCH;

	*path = path_of(record);
	if (thread >= 0)
		file = open_through_process(proc, thread, record, path);
	if (file < 0) {
		int by_path = open_by_end_of_path(proc, root, record, *path);

		file = by_path >= 0 ? by_path : file;
	}
	if (root_out)
		*root_out = file >= 0 ? fd_steal(&root) : -1;
	return file;
}

/* Copied code keeps its offset within a page. Two matches are ambiguous, and count as none. */
bool find_remapped_bias(int proc, const struct code_record *record, uint64_t *bias)
{
	g_autofree char *path = NULL;
	g_autofree uint8_t *chunk = g_malloc(CHUNK);
	AUTO_FD int file = open_mapped(proc, &record->source, &path, NULL);
	unsigned int matches = 0;

	for (off_t base = 0; file >= 0 && base < MAX_SEARCHED && matches < 2; base += CHUNK) {
		ssize_t size = pread(file, chunk, CHUNK, base);

		if (size <= 0)
			break;
		for (ssize_t at = record->address % SMALLEST_PAGE; at < size; at += SMALLEST_PAGE) {
			if (size - at < CODE_SAMPLE_SIZE ||
			    memcmp(chunk + at, record->code, CODE_SAMPLE_SIZE) != 0)
				continue;
			*bias = record->address - (base + at);
			matches++;
		}
	}
	return matches == 1;
}
