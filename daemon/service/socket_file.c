#include "service/socket_file.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "common/cleanup.h"
#include "common/log.h"
#include "service/privileges.h"

/* Not every second, since each try connects to any other daemon that now has the path. */
#define RETRY_SECONDS 3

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
	return unlink(path)
		       ? privileges_explain_write("cannot remove the stale socket", path, error)
		       : 0;
}

/* Returns the listener. `created` is set unless systemd passed it. */
static int open_listener(const char *path, bool *created, struct error *error)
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
		return privileges_explain_write("cannot make the socket's directory", folder,
						error);
	result = remove_if_stale(&address, error);
	if (result < 0)
		return result;
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	/* Anyone may connect; who they are decides what they see. */
	mask = umask(0111);
	result = listener < 0 || bind(listener, (const struct sockaddr *)&address, sizeof(address));
	umask(mask);
	if (result || listen(listener, SOMAXCONN))
		return privileges_explain_write("cannot listen on", path, error);
	*created = true;
	return fd_steal(&listener);
}

/* A container may be passed a socket whose name lies outside it. */
static char *visible_name(int listener)
{
	struct sockaddr_un address = { 0 };
	socklen_t size = sizeof(address);
	g_autofree char *path = NULL;
	g_autofree char *folder = NULL;

	if (getsockname(listener, (struct sockaddr *)&address, &size) || address.sun_path[0] != '/')
		return NULL;
	path = g_strndup(address.sun_path, sizeof(address.sun_path));
	folder = g_path_get_dirname(path);
	return access(folder, F_OK) == 0 || sd_booted() > 0 ? g_steal_pointer(&path) : NULL;
}

int socket_file_open(struct socket_file *file, const char *path, struct error *error)
{
	int listener = open_listener(path, &file->is_ours, error);

	if (listener < 0)
		return listener;
	file->path = file->is_ours ? g_strdup(path) : visible_name(listener);
	file->handle = file->path ? open(file->path, O_PATH | O_CLOEXEC) : -1;
	return listener;
}

/* 0 while the name leads to the socket, -ENOENT once it does not, or why that cannot be told. */
static int check_name(const struct socket_file *file)
{
	struct stat named, held;

	if (stat(file->path, &named))
		return errno == ENOTDIR ? -ENOENT : -errno;
	if (file->handle < 0 || fstat(file->handle, &held))
		return -ENOENT;
	return named.st_dev == held.st_dev && named.st_ino == held.st_ino ? 0 : -ENOENT;
}

void socket_file_close(struct socket_file *file)
{
	if (!file->path)
		return;
	if (file->is_ours && check_name(file) == 0)
		unlink(file->path);
	fd_close(&file->handle);
	g_free(file->path);
}

static void make_again(struct socket_file *file, struct collector *collector)
{
	struct error error;
	AUTO_FD int listener = open_listener(file->path, &file->is_ours, &error);

	if (listener < 0) {
		file->retry_in = RETRY_SECONDS;
		/* Do not advise a capability: the collector has dropped them by now. */
		if (listener == -EACCES)
			error_format(&error, "it may no longer write where %s is; restart it",
				     file->path);
		problems_raise(
			&collector->problems, PROBLEM_SOCKET_LOST, "", 0,
			"The daemon's socket was deleted or replaced, so cachectl cannot reach "
			"it. It keeps trying to make a new one: %s",
			error.text);
		return;
	}
	fd_close(&file->handle);
	file->handle = open(file->path, O_PATH | O_CLOEXEC);
	outbox_post_packet(
		&collector->outbox,
		&(struct packet_out){ .type = MESSAGE_LISTENER, .fds = &listener, .fd_count = 1 });
	problems_clear(&collector->problems, PROBLEM_SOCKET_LOST, "", NULL);
	log_line("the socket %s had gone, and has been made again", file->path);
}

void socket_file_check(struct socket_file *file, struct collector *collector)
{
	if (!file->path || (file->retry_in && --file->retry_in))
		return;
	if (check_name(file) != -ENOENT)
		problems_clear(&collector->problems, PROBLEM_SOCKET_LOST, "", "the socket is back");
	else if (file->is_ours)
		make_again(file, collector);
	else
		problems_raise(
			&collector->problems, PROBLEM_SOCKET_LOST, "", 0,
			"The socket %s was deleted or replaced, so cachectl cannot reach the "
			"daemon. Only systemd can make it again: run `systemctl restart "
			"cachemon.socket`.",
			file->path);
}
