#include "client/program.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/log.h"

enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_SIGNALLED = 128,
};

/* Leaves out any signal that is being ignored, as under nohup. */
static sigset_t ending_signals(void)
{
	static const int ending[] = { SIGINT, SIGTERM, SIGQUIT, SIGHUP };
	struct sigaction action;
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(ending); i++)
		if (!sigaction(ending[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&set, ending[i]);
	return set;
}

int program_take_signals(void)
{
	sigset_t set = ending_signals();

	signal(SIGCHLD, SIG_DFL); /* if it were ignored, exit statuses would be lost */
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

void program_pass_signal(int signals, const struct program *program)
{
	struct signalfd_siginfo taken;

	if (read(signals, &taken, sizeof(taken)) == sizeof(taken) && program->pid > 0 &&
	    taken.ssi_code != SI_KERNEL)
		kill(program->pid, taken.ssi_signo);
}

/* In the child. A successful exec closes `gate`; after a failure, the errno is written to it. */
static void become(char **argv, int output, int gate)
{
	sigset_t set = ending_signals();
	int code;

	sigprocmask(SIG_UNBLOCK, &set, NULL);
	if (read(gate, &code, 1) == 1 && dup2(output, STDOUT_FILENO) >= 0)
		execvp(argv[0], argv);
	code = errno;
	send(gate, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int program_prepare(struct program *program, char **argv, int output, struct error *error)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_from_errno(error, "cannot start %s", argv[0]);
	*program = (struct program){ .name = argv[0], .pid = fork(), .gate = ends[0] };
	if (program->pid == 0) {
		close(ends[0]);
		become(argv, output, ends[1]);
	}
	fd_close(&ends[1]);
	if (program->pid > 0)
		return 0;
	program->pid = 0;
	fd_close(&program->gate);
	return error_from_errno(error, "cannot start %s", argv[0]);
}

int program_release(struct program *program)
{
	int code;

	if (send(program->gate, "", 1, MSG_NOSIGNAL) != 1 ||
	    read(program->gate, &code, sizeof(code)) != sizeof(code))
		return 0;
	log_line("cannot run %s: %s", program->name, strerror(code));
	return program_wait(program);
}

int program_wait(struct program *program)
{
	int status = 0;

	if (!program->pid)
		return 0;
	fd_close(&program->gate);
	waitpid(program->pid, &status, 0);
	program->pid = 0;
	return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}
