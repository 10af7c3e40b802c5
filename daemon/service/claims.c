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

#include "common/cleanup.h"
#include "common/log.h"
#include "common/procfs.h"
#include "store/state_files.h"

#define LOCK_ATTEMPTS 40
#define LOCK_RETRY_US 50000
/* Far deeper than anything that the daemon makes. */
#define MAX_DEPTH 32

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

/* As error_from_errno(), for a directory that root could not write in. */
static int cannot_write(const char *what, const char *path, struct error *error)
{
	int cause = errno;

	if (cause == EACCES && geteuid() == 0 && !privileges_has(CAP_DAC_OVERRIDE))
		return error_set(error, EACCES,
				 "%s %s, which is in another user's directory: give the daemon "
				 "CAP_DAC_OVERRIDE",
				 what, path);
	return error_set(error, cause, "%s %s: %s", what, path, g_strerror(cause));
}

static int give(int file, const struct stat *status, const char *path, const struct account *owner,
		struct error *error)
{
	if (status->st_uid == owner->uid ||
	    fchownat(file, "", owner->uid, owner->gid, AT_EMPTY_PATH) == 0 || errno == EROFS)
		return 0;
	return error_from_errno(error, "cannot give %s to user %u", path, owner->uid);
}

static int give_tree(int file, const char *path, const struct account *owner, unsigned int depth,
		     struct error *error);

/* The last owner could have left links to other people's files, so none is followed. */
static int give_contents(int directory, const char *path, const struct account *owner,
			 unsigned int depth, struct error *error)
{
	g_auto(GStrv) names = state_files_list(directory);
	int result = 0;

	if (!names)
		return error_from_errno(error, "cannot read %s", path);
	for (char **name = names; *name && result == 0; name++) {
		g_autofree char *inner = g_build_filename(path, *name, NULL);
		AUTO_FD int entry = -1;

		if (!depth && !state_files_include(*name))
			continue;
		entry = openat(directory, *name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (entry >= 0)
			result = give_tree(entry, inner, owner, depth + 1, error);
		else if (errno != ENOENT)
			result = error_from_errno(error, "cannot open %s", inner);
	}
	return result;
}

static int give_tree(int file, const char *path, const struct account *owner, unsigned int depth,
		     struct error *error)
{
	struct stat status;

	if (fstat(file, &status))
		return error_from_errno(error, "cannot look at %s", path);
	if (S_ISREG(status.st_mode) && status.st_nlink == 1)
		return give(file, &status, path, owner, error);
	if (S_ISREG(status.st_mode) && status.st_uid != owner->uid)
		log_line("%s has another name too, so it is not given to user %u", path,
			 owner->uid);
	if (!S_ISDIR(status.st_mode) || depth > MAX_DEPTH)
		return 0;
	/* Root needs no capability to read its own. Any other owner is shut out first. */
	if (status.st_uid == 0)
		return give_contents(file, path, owner, depth, error)
			       ?: give(file, &status, path, owner, error);
	return give(file, &status, path, owner, error)
		       ?: give_contents(file, path, owner, depth, error);
}

/* As an earlier start left it, whatever has been deleted from it or put in it since. */
static bool is_given_already(const struct stat *status, const struct account *owner)
{
	return owner->uid && status->st_uid == owner->uid && (status->st_mode & ALLPERMS) == 0700;
}

static int give_state(int directory, const char *path, const struct account *owner,
		      struct error *error)
{
	int recognised = state_files_recognise(directory);
	struct stat status;

	if (recognised < 0 || fstat(directory, &status))
		return error_from_errno(error, "cannot read the state directory %s", path);
	/* A slip such as --state-dir /tmp must not give that directory away. */
	if (!(recognised || is_given_already(&status, owner)) || status.st_mode & S_ISVTX)
		return error_set(error, ENOTEMPTY,
				 "%s is shared or holds other files: give --state-dir a directory "
				 "of its own",
				 path);
	if ((status.st_mode & ALLPERMS) != 0700 && fchmod(directory, 0700) && errno != EROFS)
		return error_from_errno(error, "cannot make %s private", path);
	return give_tree(directory, path, owner, 0, error);
}

int claim_state(const char *path, const struct account *owner, struct error *error)
{
	AUTO_FD int directory = -1;
	int result;

	if (g_mkdir_with_parents(path, 0755))
		return cannot_write("cannot make the state directory", path, error);
	directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return error_from_errno(error, "cannot open the state directory %s", path);
	result = lock_patiently(directory);
	if (result == -EWOULDBLOCK)
		return error_set(
			error, EBUSY,
			"another cachemond is using %s: stop it, or choose another --state-dir",
			path);
	if (result < 0)
		return error_from_errno(error, "cannot lock %s", path);
	return give_state(directory, path, owner, error) ?: fd_steal(&directory);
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
	return unlink(path) ? cannot_write("cannot remove the stale socket", path, error) : 0;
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
		return cannot_write("cannot make the socket's directory", folder, error);
	result = remove_if_stale(&address, error);
	if (result < 0)
		return result;
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	/* Anyone may connect; who they are decides what they see. */
	mask = umask(0111);
	result = listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (result || listen(listener, SOMAXCONN))
		return cannot_write("cannot listen on", path, error);
	*created = true;
	return fd_steal(&listener);
}

/* A /proc from an outer namespace lists one pid for each level down to ours. */
static bool is_own_proc(int proc)
{
	g_autofree char *status = procfs_read(proc, "self/status");
	uint64_t pids[PROCFS_MAX_LIST];

	return status && procfs_field_list(status, "NSpid", pids) <= 1;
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
		return error_set(
			error, ENOENT,
			"/proc is not this PID namespace's: mount its own, as `unshare "
			"--mount-proc` does%s",
			privileges_has(CAP_SYS_ADMIN) ? "" : ", or give the daemon CAP_SYS_ADMIN");
	return mounted;
}
