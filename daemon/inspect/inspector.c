#include "inspect/inspector.h"

#include <libelf.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "inspect/job/elf_file.h"
#include "inspect/sandbox.h"
#include "ipc/inspection.h"
#include "ipc/messages.h"

/* Running and waiting; under the usual limit of 1,024 descriptors. */
#define MAX_CONVERSATIONS 768

static const struct job_kind kinds[] = {
#define JOB(type, function, ...) [type] = { function, __VA_ARGS__, NULL },
#define ELF_JOB(type, function, ...) [type] = { elf_job_run, __VA_ARGS__, function },
#include "inspect/job/jobs.def"
};

struct conversation {
	int socket;
	const struct job_kind *kind;
	pid_t worker; /* 0 while it waits its turn, and once it is reaped */
	int64_t deadline;
};

struct inspector {
	int socket;
	int exits; /* a signalfd for SIGCHLD */
	struct sandbox sandbox;
	GPtrArray *conversations; /* oldest first */
};

/* A worker that is stuck in the kernel is reaped whenever it ends; nothing waits for it. */
static void conversation_destroy(void *data)
{
	struct conversation *conversation = data;

	if (conversation->worker)
		kill(conversation->worker, SIGKILL);
	close(conversation->socket);
	g_free(conversation);
}

static void fail(struct inspector *inspector, struct conversation *conversation, const char *reason)
{
	job_send_failure(conversation->socket, reason, MSG_DONTWAIT);
	g_ptr_array_remove(inspector->conversations, conversation);
}

/* Gives a signal its default action, and blocks or unblocks it. Returns the set of just that one.
 */
static sigset_t reset_signal(int number, int how)
{
	sigset_t set;

	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(how, &set, NULL);
	return set;
}

static _Noreturn void work(const struct inspector *inspector, const struct conversation *own,
			   pid_t parent)
{
	close(inspector->socket);
	close(inspector->exits);
	ARRAY_FOR_EACH(struct conversation, other, i, inspector->conversations)
		if (other != own)
			close(other->socket);
	reset_signal(SIGALRM, SIG_UNBLOCK);
	if (sandbox_enter(&inspector->sandbox, parent, own->kind->megabytes) < 0)
		job_send_failure(own->socket,
				 "the kernel refused the sandbox; it needs seccomp filters",
				 MSG_DONTWAIT);
	else
		job_run(own->kind, own->socket);
	_exit(EXIT_SUCCESS);
}

static bool has_room(const struct inspector *inspector, const struct job_kind *kind)
{
	unsigned int running = 0;

	ARRAY_FOR_EACH(struct conversation, conversation, i, inspector->conversations)
		running += conversation->worker && conversation->kind == kind;
	return running < kind->workers;
}

/* Returns NULL if it started or can wait, or else the reason to refuse it. */
static const char *try_to_start(struct inspector *inspector, struct conversation *conversation)
{
	const struct job_kind *kind = conversation->kind;
	pid_t parent = getpid();
	pid_t worker;

	if (!has_room(inspector, kind))
		return kind->streams ? "too many others are being read" : NULL;
	worker = fork();
	if (worker == 0)
		work(inspector, conversation, parent);
	if (worker < 0)
		return "the inspector cannot start a process";
	conversation->worker = worker;
	if (!kind->streams)
		conversation->deadline = clock_monotonic() + kind->seconds * NS_PER_S;
	return NULL;
}

/* Starts what may start and ends what is late. Returns the milliseconds to the next deadline. */
static int schedule(struct inspector *inspector)
{
	int64_t now = clock_monotonic();
	int64_t next = INT64_MAX;

	for (guint i = 0; i < inspector->conversations->len;) {
		struct conversation *conversation = inspector->conversations->pdata[i];
		const char *reason = NULL;

		if (!conversation->worker)
			reason = try_to_start(inspector, conversation);
		else if (conversation->deadline <= now)
			reason = "reading it took too long";
		if (reason) {
			fail(inspector, conversation, reason);
		} else {
			next = MIN(next, conversation->deadline);
			i++;
		}
	}
	return next == INT64_MAX ? -1 : (int)((next - now) / NS_PER_MS + 1);
}

static void end_worker(struct inspector *inspector, struct conversation *conversation, int status)
{
	conversation->worker = 0;
	if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS)
		g_ptr_array_remove(inspector->conversations, conversation);
	else if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		fail(inspector, conversation, "reading it took too long");
	else
		fail(inspector, conversation, "it is corrupt, or too large to read");
}

static void reap(struct inspector *inspector)
{
	struct signalfd_siginfo pending;
	pid_t worker;
	int status;

	if (read(inspector->exits, &pending, sizeof(pending)) < 0)
		return;
	while ((worker = waitpid(-1, &status, WNOHANG)) > 0) {
		ARRAY_FOR_EACH(struct conversation, conversation, i, inspector->conversations) {
			if (conversation->worker == worker) {
				end_worker(inspector, conversation, status);
				break;
			}
		}
	}
}

/* Returns false once the server has gone. */
static bool accept_conversation(struct inspector *inspector)
{
	struct packet_out alive = { MESSAGE_ALIVE, &(bool){ true }, .size = sizeof(bool) };
	g_autofree struct packet *packet = g_new(struct packet, 1);
	int result = packet_receive(inspector->socket, packet, MSG_DONTWAIT);
	struct conversation *conversation;
	uint32_t type = 0;

	if (result == 0 && packet->type == MESSAGE_PING)
		packet_send(inspector->socket, &alive, MSG_DONTWAIT);
	if (result < 0 || packet->fds[0] < 0)
		return result != -EPIPE;
	conversation = g_new0(struct conversation, 1);
	conversation->socket = fd_steal(&packet->fds[0]);
	packet_close_fds(packet);
	recv(conversation->socket, &type, sizeof(type), MSG_PEEK | MSG_DONTWAIT);
	conversation->kind = type < G_N_ELEMENTS(kinds) && kinds[type].run ? &kinds[type] : NULL;
	conversation->deadline = INT64_MAX;
	g_ptr_array_add(inspector->conversations, conversation);
	if (!conversation->kind)
		fail(inspector, conversation, "the inspector has no such job");
	else if (inspector->conversations->len > MAX_CONVERSATIONS)
		fail(inspector, conversation, "too many others are being read");
	return true;
}

static bool serve_once(struct inspector *inspector)
{
	int timeout = schedule(inspector);
	guint count = inspector->conversations->len;
	g_autofree struct pollfd *watched = g_new0(struct pollfd, count + 2);

	/* With no events asked for, only a hang-up is reported. */
	ARRAY_FOR_EACH(struct conversation, conversation, i, inspector->conversations)
		watched[i].fd = conversation->socket;
	watched[count] = (struct pollfd){ .fd = inspector->exits, .events = POLLIN };
	watched[count + 1] = (struct pollfd){ .fd = inspector->socket, .events = POLLIN };
	if (poll(watched, count + 2, timeout) < 0)
		return errno == EINTR;
	for (guint i = count; i-- > 0;)
		if (watched[i].revents)
			g_ptr_array_remove_index(inspector->conversations, i);
	if (watched[count].revents)
		reap(inspector);
	return !watched[count + 1].revents || accept_conversation(inspector);
}

/* Gives the killed workers a moment to end, so that none is left to an init that may not reap. */
static void reap_all(struct inspector *inspector)
{
	struct pollfd exits = { .fd = inspector->exits, .events = POLLIN };

	g_ptr_array_set_size(inspector->conversations, 0);
	while (waitpid(-1, NULL, WNOHANG) >= 0 && poll(&exits, 1, 200) > 0)
		reap(inspector);
}

int inspector_main(int socket)
{
	g_autoptr(GPtrArray) conversations = g_ptr_array_new_with_free_func(conversation_destroy);
	sigset_t child_exit = reset_signal(SIGCHLD, SIG_BLOCK);
	AUTO_FD int exits = signalfd(-1, &child_exit, SFD_CLOEXEC | SFD_NONBLOCK);
	struct inspector inspector = { socket, exits, .conversations = conversations };
	struct error error;

	if ((exits < 0 ? error_from_errno(&error, "cannot watch the inspector's processes")
		       : sandbox_init(&inspector.sandbox, &error)) < 0) {
		log_line("%s", error.text);
		return EXIT_FAILURE;
	}
	prctl(PR_SET_DUMPABLE, 0);
	elf_version(EV_CURRENT);
	while (serve_once(&inspector))
		continue;
	reap_all(&inspector);
	close(inspector.sandbox.null);
	return EXIT_SUCCESS;
}
