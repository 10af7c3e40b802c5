#include "service/socket_file.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "common/cleanup.h"
#include "common/log.h"
#include "service/claims.h"

/* Each try connects to whichever daemon has the name now. */
#define RETRY_SECONDS 3

struct socket_file {
	char *path; /* NULL if there is no name to watch */
	bool is_ours; /* not systemd's */
	int handle; /* held, so that no other file can get its inode number; -1 if it had gone */
	unsigned int retry_in;
};

static void hold(struct socket_file *file)
{
	fd_close(&file->handle);
	file->handle = open(file->path, O_PATH | O_CLOEXEC);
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

int socket_file_claim(struct socket_file **claimed, const char *path, struct error *error)
{
	bool created = false;
	int listener = claim_socket(path, &created, error);
	struct socket_file *file;

	if (listener < 0)
		return listener;
	*claimed = file = g_new(struct socket_file, 1);
	*file = (struct socket_file){ .path = created ? g_strdup(path) : visible_name(listener),
				      .is_ours = created,
				      .handle = -1 };
	if (file->path)
		hold(file);
	return listener;
}

/* 0 while the name leads to the socket, -ENOENT once it does not, or why that cannot be told. */
static int check(const struct socket_file *file)
{
	struct stat named, held;

	if (stat(file->path, &named))
		return errno == ENOTDIR ? -ENOENT : -errno;
	if (file->handle < 0 || fstat(file->handle, &held))
		return -ENOENT;
	return named.st_dev == held.st_dev && named.st_ino == held.st_ino ? 0 : -ENOENT;
}

void socket_file_release(struct socket_file *file)
{
	if (file->is_ours && check(file) == 0)
		unlink(file->path);
	fd_close(&file->handle);
	g_free(file->path);
	g_free(file);
}

static void make_again(struct socket_file *file, struct collector *collector)
{
	struct error error;
	AUTO_FD int listener = claim_socket(file->path, &file->is_ours, &error);

	if (listener < 0) {
		file->retry_in = RETRY_SECONDS;
		/* No capability that it was started with would help: it has dropped them. */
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
	hold(file);
	outbox_post_packet(
		&collector->outbox,
		&(struct packet_out){ .type = MESSAGE_LISTENER, .fds = &listener, .fd_count = 1 });
	problems_clear(&collector->problems, PROBLEM_SOCKET_LOST, "", NULL);
	log_line("the socket %s had gone, and has been made again", file->path);
}

void socket_file_tend(struct socket_file *file, struct collector *collector)
{
	if (!file->path || (file->retry_in && --file->retry_in))
		return;
	if (check(file) != -ENOENT)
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
