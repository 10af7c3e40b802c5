#include "count/count_target.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/containers.h"
#include "common/procfs.h"

#define OPEN_ATTEMPTS 4

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

DEFINE_NUMBER_ORDER(compare_ids, pid_t)

static GArray *list_ids(int parent, const char *name)
{
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(pid_t));
	AUTO_FD int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	g_autoptr(DIR) listing = fd >= 0 ? fdopendir(fd) : NULL;

	if (listing)
		fd_steal(&fd);
	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		pid_t id = strtol(entry->d_name, NULL, 10);

		if (id > 0)
			g_array_append_val(ids, id);
	}
	g_array_sort(ids, compare_ids);
	return ids;
}

/* A process's pid in each namespace, from the daemon's down to its own. */
static int pids_of(int proc, pid_t pid, uint64_t pids[PROCFS_MAX_LIST])
{
	g_autofree char *status = procfs_read(proc, "%d/status", pid);

	return procfs_field_list(status, "NSpid", pids);
}

/* The PID namespace that is `up` levels above the process's own; 0 if that cannot be told. */
static ino_t namespace_of(int proc, pid_t pid, int up)
{
	g_autofree char *path = g_strdup_printf("%d/ns/pid", pid);
	AUTO_FD int namespace = openat(proc, path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	for (; up > 0 && namespace >= 0; up--) {
		int parent = ioctl(namespace, NS_GET_PARENT);

		close(namespace);
		namespace = parent;
	}
	return namespace < 0 || fstat(namespace, &status) ? 0 : status.st_ino;
}

/* From the caller's number for a process to the daemon's; 0 if there is no such process. */
static pid_t translate(int proc, pid_t caller, pid_t pid)
{
	uint64_t pids[PROCFS_MAX_LIST];
	int level = pids_of(proc, caller, pids) - 1;
	g_autoptr(GArray) everyone = NULL;
	ino_t namespace;

	if (level <= 0)
		return level ? 0 : pid;
	namespace = namespace_of(proc, caller, 0);
	everyone = list_ids(proc, ".");
	for (guint i = everyone->len; namespace && i-- > 0;) {
		pid_t candidate = g_array_index(everyone, pid_t, i);
		int up = pids_of(proc, candidate, pids) - 1 - level;

		if (up >= 0 && pids[level] == (uint64_t)pid &&
		    namespace_of(proc, candidate, up) == namespace)
			return candidate;
	}
	return 0;
}

static int no_such_process(const struct count_target *target, struct error *error)
{
	return error_set(error, ESRCH,
			 "there is no process %d to count; for one that has gone, see 'cachectl "
			 "query --pid %d'",
			 target->named, target->named);
}

static int find_process(struct count_target *target, int proc, const struct caller *caller,
			pid_t pid, struct error *error)
{
	struct pollfd ended = { .events = POLLIN };
	char name[16];

	*target = (struct count_target){ pid ? pid : caller->pid, -1, -1, false };
	if (!caller->pid)
		return error_set(error, EPERM,
				 "the daemon cannot see your processes; run this inside its PID "
				 "namespace");
	pid = pid ? translate(proc, caller->pid, pid) : caller->pid;
	if (!pid)
		return no_such_process(target, error);
	g_snprintf(name, sizeof(name), "%d", pid);
	ended.fd = target->pidfd = syscall(SYS_pidfd_open, pid, 0);
	target->folder = openat(proc, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (target->pidfd < 0 && target->folder >= 0)
		return error_set(error, ESRCH, "%d is a thread; give the id of its process",
				 target->named);
	/* If the pidfd's process is still alive, its pid was not reused before the second open. */
	if (target->folder < 0 || poll(&ended, 1, 0))
		return no_such_process(target, error);
	return 0;
}

void count_target_close(struct count_target *target)
{
	fd_close(&target->pidfd);
	fd_close(&target->folder);
}

static int check_owner(const struct count_target *target, const struct caller *caller,
		       struct error *error)
{
	g_autofree char *status = procfs_read(target->folder, "status");
	uint64_t uids[PROCFS_MAX_LIST];
	struct stat file;

	if (procfs_field_list(status, "Uid", uids) < 3 ||
	    fstatat(target->folder, "status", &file, 0))
		return no_such_process(target, error);
	if (caller->trusted)
		return 0;
	if (uids[0] != caller->uid || uids[1] != caller->uid || uids[2] != caller->uid)
		return error_set(error, EPERM,
				 "process %d is not yours; only root and the group cachemon may "
				 "count other users' processes",
				 target->named);
	/* The /proc files of a process that its user may not inspect belong to root. */
	if (file.st_uid != caller->uid)
		return error_set(error, EPERM,
				 "process %d is protected from inspection; only root and the group "
				 "cachemon may count it",
				 target->named);
	return 0;
}

static bool has_threads_beyond(const struct count_target *target, GArray *known)
{
	g_autoptr(GArray) threads = list_ids(target->folder, "task");

	STRUCTS_FOR_EACH(const pid_t, thread, i, threads)
		if (!g_array_binary_search(known, thread, compare_ids, NULL))
			return true;
	return false;
}

/*
 * A thread that starts meanwhile inherits only the events that its parent had by then, and there
 * is no telling which. So they are opened afresh until no thread is new.
 */
int count_target_open(struct count_target *target, int proc, const struct caller *caller, pid_t pid,
		      threads_opener open_on, void *context, struct error *error)
{
	int result = find_process(target, proc, caller, pid, error)
			     ?: check_owner(target, caller, error);

	for (int attempt = 0; !result && attempt < OPEN_ATTEMPTS; attempt++) {
		g_autoptr(GArray) threads = list_ids(target->folder, "task");

		result = open_on(context, threads);
		target->may_miss_threads = has_threads_beyond(target, threads);
		if (!target->may_miss_threads)
			break;
	}
	/* Its owner may have changed meanwhile. */
	return result ?: check_owner(target, caller, error);
}

bool count_target_has_children(const struct count_target *target)
{
	g_autoptr(GArray) threads = list_ids(target->folder, "task");

	STRUCTS_FOR_EACH(const pid_t, thread, i, threads) {
		g_autofree char *children =
			procfs_read(target->folder, "task/%d/children", *thread);

		if (children && *children)
			return true;
	}
	return false;
}
