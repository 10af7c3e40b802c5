#include "service/claims.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"
#include "base/procfs.h"
#include "store/store.h"

#define LOCK_ATTEMPTS 40
#define LOCK_RETRY_US 50000

/* A daemon that was killed a moment ago may still be letting go. */
static int lock_patiently(int directory)
{
	for (int attempt = 1; flock(directory, LOCK_EX | LOCK_NB); attempt++) {
		if (errno != EWOULDBLOCK || attempt == LOCK_ATTEMPTS)
			return -errno;
		usleep(LOCK_RETRY_US);
	}
	return 0;
}

/* A slip such as --state-dir /tmp must not give that directory away. */
static bool may_take_over(const char *path, int directory, const struct stat *status)
{
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
	const char *name;

	if (status->st_mode & S_ISVTX || !listing)
		return false;
	if (faccessat(directory, STORE_FILE, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return true;
	while ((name = g_dir_read_name(listing)))
		if (!g_str_equal(name, "lost+found"))
			return false;
	return true;
}

/* The last owner could have left links to other people's files, so none is followed. */
static void give_contents(const char *path, int directory, const struct account *owner)
{
	g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
	const char *name;

	while (listing && (name = g_dir_read_name(listing))) {
		AUTO_FD int entry = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct stat status;

		if (entry < 0 || fstat(entry, &status) || status.st_uid == owner->uid ||
		    !g_str_has_prefix(name, "cache"))
			continue;
		if ((S_ISREG(status.st_mode) && status.st_nlink == 1) || S_ISDIR(status.st_mode))
			if (fchownat(entry, "", owner->uid, owner->gid, AT_EMPTY_PATH))
				return;
	}
}

int claim_state(const char *path, const struct account *owner, struct error *error)
{
	AUTO_FD int directory = -1;
	struct stat status;
	int result;

	if (g_mkdir_with_parents(path, 0755))
		return error_from_errno(error, "cannot make the state directory %s", path);
	directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0 || fstat(directory, &status))
		return error_from_errno(error, "cannot open the state directory %s", path);
	result = lock_patiently(directory);
	if (result == -EWOULDBLOCK)
		return error_set(
			error, EBUSY,
			"another cachemond is using %s: stop it, or choose another --state-dir",
			path);
	if (result < 0)
		return error_from_errno(error, "cannot lock %s", path);
	if (!may_take_over(path, directory, &status))
		return error_set(error, ENOTEMPTY,
				 "%s is shared or holds other files: give --state-dir a directory "
				 "of its own",
				 path);
	if ((fchmod(directory, 0700) || fchown(directory, owner->uid, owner->gid)) &&
	    errno != EROFS)
		return error_from_errno(error, "cannot give %s to user %u", path, owner->uid);
	give_contents(path, directory, owner);
	return fd_steal(&directory);
}

static int remove_if_stale(const struct sockaddr_un *address, struct error *error)
{
	AUTO_FD int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status))
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return error_set(error, EEXIST,
				 "%s exists and is not a socket: choose another --socket", path);
	if (connect(probe, (const struct sockaddr *)address, sizeof(*address)) == 0 ||
	    errno != ECONNREFUSED)
		return error_set(
			error, EADDRINUSE,
			"another daemon is listening on %s: stop it, or choose another --socket",
			path);
	return unlink(path) ? error_from_errno(error, "cannot remove the stale socket %s", path)
			    : 0;
}

int claim_socket(const char *path, bool *created, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	g_autofree char *folder = g_path_get_dirname(path);
	AUTO_FD int listener = -1;
	mode_t mask;
	int result;

	if (sd_listen_fds(1) > 0) {
		if (sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) <= 0)
			return error_set(
				error, EINVAL,
				"systemd passed something other than a listening UNIX socket");
		return SD_LISTEN_FDS_START;
	}
	if (g_strlcpy(address.sun_path, path, sizeof(address.sun_path)) >= sizeof(address.sun_path))
		return error_set(error, ENAMETOOLONG,
				 "the socket's path is over %zu bytes long: %s",
				 sizeof(address.sun_path) - 1, path);
	if (g_mkdir_with_parents(folder, 0755))
		return error_from_errno(error, "cannot make %s for the socket", folder);
	result = remove_if_stale(&address, error);
	if (result < 0)
		return result;
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	/* Anyone may connect; who they are decides what they see. */
	mask = umask(0111);
	result = listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (result || listen(listener, SOMAXCONN))
		return error_from_errno(error, "cannot listen on %s", path);
	*created = true;
	return fd_steal(&listener);
}

/* A /proc from an outer namespace lists one pid for each level down to ours. */
static bool is_own_proc(int proc)
{
	g_autofree char *status = procfs_read(proc, "self/status");
	g_autofree char *own_line = g_strdup_printf("\nNSpid:\t%d\n", getpid());

	return status && (strstr(status, own_line) || !strstr(status, "\nNSpid:"));
}

int claim_proc(struct error *error)
{
	AUTO_FD int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
	AUTO_FD int filesystem = -1;
	int mounted = -1;

	if (proc >= 0 && is_own_proc(proc))
		return fd_steal(&proc);
	/* glibc wraps these only from 2.36. */
	filesystem = syscall(SYS_fsopen, "proc", FSOPEN_CLOEXEC);
	if (filesystem >= 0 &&
	    syscall(SYS_fsconfig, filesystem, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
		mounted = syscall(SYS_fsmount, filesystem, FSMOUNT_CLOEXEC, 0);
	if (mounted < 0)
		return error_set(error, ENOENT,
				 "/proc is not this PID namespace's: mount its own, as `unshare "
				 "--mount-proc` does");
	return mounted;
}
