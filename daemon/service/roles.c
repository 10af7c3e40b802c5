#include "service/roles.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/clock.h"

static void close_all_but(const int *fds, size_t count)
{
	unsigned int from = STDERR_FILENO + 1;

	for (;;) {
		unsigned int kept = UINT_MAX;

		for (size_t i = 0; i < count; i++)
			if ((unsigned int)fds[i] >= from)
				kept = MIN(kept, (unsigned int)fds[i]);
		if (kept > from)
			close_range(from, kept - 1, 0);
		if (kept == UINT_MAX)
			return;
		from = kept + 1;
	}
}

pid_t role_fork(const char *name, const int *fds, size_t fd_count)
{
	pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_NAME, name, 0, 0, 0);
		close_all_but(fds, fd_count);
	}
	return child;
}

int role_reap(pid_t child, int64_t patience)
{
	AUTO_FD int pidfd = syscall(SYS_pidfd_open, child, 0);
	struct pollfd ended = { pidfd, POLLIN, 0 };
	int status = -1;

	kill(child, SIGCONT); /* a stopped server still has samples to store */
	if (poll(&ended, 1, patience / NS_PER_MS) <= 0) {
		kill(child, SIGKILL);
		/* Not even SIGKILL ends a thread that a filesystem has stalled. */
		poll(&ended, 1, 1000);
	}
	waitpid(child, &status, WNOHANG);
	return status == 0 ? 0 : -ECHILD;
}
