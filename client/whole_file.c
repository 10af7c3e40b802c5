#include "client/whole_file.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/cleanup.h"

static bool write_all(int fd, const GString *contents)
{
	for (size_t done = 0; done < contents->len;) {
		ssize_t written =
			TEMP_FAILURE_RETRY(write(fd, contents->str + done, contents->len - done));

		if (written < 0)
			return false;
		done += written;
	}
	return true;
}

static bool replace(const char *path, const struct stat *old, const GString *contents)
{
	g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
	AUTO_FD int fd = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
	int saved;

	if (fd < 0)
		return false;
	if ((!old || !fchmod(fd, old->st_mode & 0777)) && write_all(fd, contents) && !fsync(fd) &&
	    !rename(temporary, path))
		return true;
	saved = errno;
	unlink(temporary);
	errno = saved;
	return false;
}

int whole_file_write(const char *path, const GString *contents, struct error *error)
{
	g_autofree char *linked = realpath(path, NULL);
	struct stat old;
	bool exists = stat(path, &old) == 0, written;
	sigset_t all, before;

	if (exists && (!S_ISREG(old.st_mode) || g_str_has_prefix(path, "/dev/fd/") ||
		       g_str_equal(path, "/dev/stdout"))) {
		AUTO_FD int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);

		written = fd >= 0 && write_all(fd, contents);
	} else {
		/* No signal may leave the temporary file behind. */
		signal(SIGXFSZ, SIG_IGN);
		sigfillset(&all);
		sigprocmask(SIG_BLOCK, &all, &before);
		written = replace(linked ?: path, exists ? &old : NULL, contents);
		sigprocmask(SIG_SETMASK, &before, NULL);
	}
	if (written)
		return 0;
	error_from_errno(error, "cannot write %s", path);
	return -EIO;
}
