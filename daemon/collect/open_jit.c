#include "collect/open_jit.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "collect/target.h"
#include "model/jit_table.h"

/* Files are stamped by a clock that lags by up to a scheduler tick. */
#define STAMP_LAG (20 * NS_PER_MS)

/* A JIT maps its dump so that profilers can find it. */
static int open_dump(int proc, int thread, const struct sighting *by, struct stat *status)
{
	g_autofree char *name = g_strdup_printf("/jit-%u.dump", by->own_pid);
	g_autoptr(FILE) maps = procfs_open(thread, "maps");
	struct procfs_mapping mapping;

	while (maps && procfs_next_mapping(maps, &mapping)) {
		AUTO_FD int handle = -1;

		if (!g_strrstr(mapping.path, name))
			continue;
		handle = openat(thread, mapping.link, O_PATH | O_CLOEXEC);
		if (handle >= 0 && fstat(handle, status) == 0 && S_ISREG(status->st_mode))
			return target_reopen(proc, handle);
	}
	return -ENOENT;
}

/* Anyone can write to /tmp, and an earlier process may have had this pid. */
static bool is_own_map(const struct stat *status, const struct sighting *by)
{
	int64_t started = clock_wall() - clock_read(CLOCK_BOOTTIME) + by->started;

	return (status->st_uid == by->uid || status->st_uid == 0) &&
	       clock_ns(status->st_mtim) + STAMP_LAG >= started;
}

static int open_map(int proc, int thread, const struct sighting *by, struct stat *status)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%u.map", by->own_pid);
	AUTO_FD int root = target_open_root(proc, thread);
	AUTO_FD int file = -1;

	/* The host's /tmp can stand in only for a process that was numbered as we number it. */
	if (thread < 0 && by->own_pid != by->pid)
		return -ESRCH;
	file = target_open_as_user(proc, by, root, path, O_NOFOLLOW, status);
	if (file >= 0 && is_own_map(status, by))
		return fd_steal(&file);
	return thread < 0 ? -ESRCH : -ENOENT;
}

int open_jit(int proc, const struct sighting *by, struct jit_message *message, int *file,
	     int *pidfd)
{
	/* In this order, a process that is found is the one that the pidfd holds. */
	AUTO_FD int process = syscall(SYS_pidfd_open, by->pid, 0);
	AUTO_FD int thread = target_open(proc, by);
	struct stat status;
	int found = thread >= 0 ? open_dump(proc, thread, by, &status) : -ENOENT;

	message->format = JIT_DUMP;
	if (found < 0) {
		message->format = JIT_PERF_MAP;
		found = open_map(proc, thread, by, &status);
	}
	if (found < 0)
		return found;
	message->inode = status.st_ino;
	*file = found;
	if (thread >= 0)
		*pidfd = fd_steal(&process);
	return 0;
}
