#include "opener/open_jit.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/host_clock.h"
#include "common/procfs.h"
#include "opener/target.h"
#include "tables/jit_table.h"

/* Files are stamped by a clock that lags by up to a scheduler tick. */
#define STAMP_LAG (20 * NS_PER_MS)

/* A JIT maps its dump so that profilers can find it. */
static int open_dump(int proc, int thread, const struct sampled_thread *by, struct stat *status)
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
static bool is_own_map(int proc, const struct stat *status, const struct sampled_thread *by)
{
	struct host_clock clock = host_clock_read(proc);
	int64_t started = host_clock_start_on_wall(&clock, by->started);

	return (status->st_uid == by->uid || status->st_uid == 0) &&
	       clock_ns(status->st_mtim) + STAMP_LAG >= started;
}

static int open_tmp(int proc, int thread)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	AUTO_FD int root = target_open_root(proc, thread);

	if (root < 0)
		return open("/tmp", (int)how.flags);
	return syscall(SYS_openat2, root, "/tmp", &how, sizeof(how));
}

static int open_map(int proc, int tmp, const struct sampled_thread *by, struct stat *status)
{
	g_autofree char *name = g_strdup_printf("perf-%u.map", by->own_pid);
	AUTO_FD int file =
		tmp < 0 ? -1 : target_open_as_user(proc, by, tmp, name, O_NOFOLLOW, status);

	return file >= 0 && is_own_map(proc, status, by) ? fd_steal(&file) : -ENOENT;
}

void jit_search_clear(struct jit_search *search)
{
	fd_close(&search->process);
	fd_close(&search->tmp);
}

int open_jit(int proc, struct jit_search *search, struct jit_message *message)
{
	const struct sampled_thread *by = &search->by;
	/* In this order, a process that is found is the one that the pidfd holds. */
	AUTO_FD int process = syscall(SYS_pidfd_open, by->pid, 0);
	AUTO_FD int thread = target_open(proc, by);
	AUTO_FD int tmp = fd_steal(&search->tmp);
	bool contained = by->own_pid != by->pid;
	struct stat status;
	int found = -ENOENT;

	if (thread >= 0) {
		message->clock.unknown = !host_clock_lead_of(proc, thread, &message->clock.lead);
		found = open_dump(proc, thread, by, &status);
	}
	message->format = JIT_DUMP;
	if (found < 0) {
		/* The host's /tmp can stand in only for a process that is numbered as we number it.
		 */
		if (tmp < 0 && (thread >= 0 || !contained))
			tmp = open_tmp(proc, thread);
		message->format = JIT_PERF_MAP;
		found = open_map(proc, tmp, by, &status);
	}
	if (thread >= 0)
		search->process = fd_steal(&process);
	if (found >= 0)
		message->inode = status.st_ino;
	else if (thread >= 0 && contained)
		search->tmp = fd_steal(&tmp);
	return found < 0 && thread < 0 ? -ESRCH : found;
}
