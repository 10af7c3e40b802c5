#include "client/counting.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>

#include "client/program.h"
#include "client/report.h"
#include "client/terminal.h"
#include "common/clock.h"

static int check_target(const struct counting *counting, struct error *error)
{
	const struct invocation *invocation = counting->invocation;

	if (param_given(invocation->params, pid) && param_given(invocation->params, all))
		return error_set(error, EINVAL, "give --pid or --all, not both");
	if (invocation->argument_count && json_get(invocation->local, "for"))
		return error_set(error, EINVAL,
				 "a command is counted until it ends; leave --for out, or run it "
				 "under timeout(1)");
	if (!invocation->argument_count && !param_given(invocation->params, pid) &&
	    !param_given(invocation->params, all))
		return error_set(error, EINVAL,
				 "there is nothing to count; give -- COMMAND, --pid N or --all");
	if (json_get(invocation->local, "for") && counting->duration <= 0)
		return error_set(error, EINVAL, "--for must be longer than 0");
	return 0;
}

static int open_output(const char *path)
{
	if (g_str_equal(path, "-"))
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
}

static int redirect(struct counting *counting, int report_fd, struct error *error)
{
	const char *path = json_get_text(counting->invocation->local, "output");
	AUTO_FD int file = path ? open_output(path) : -1;

	if (path && file < 0)
		return error_from_errno(error, "cannot write %s", path);
	counting->own_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (counting->own_output < 0 || dup2(path ? file : report_fd, STDOUT_FILENO) < 0)
		return error_from_errno(error, "cannot redirect the output");
	return 0;
}

int counting_begin(struct counting *counting, int report_fd, struct error *error)
{
	const struct invocation *invocation = counting->invocation;
	int result;

	counting->connection.path = invocation->socket;
	counting->signals = counting->own_output = -1;
	if (json_get(invocation->local, "for"))
		counting->duration = json_get_double(invocation->local, "for") * NS_PER_S;
	result = check_target(counting, error);
	result = result ?: connection_open(&counting->connection, error);
	result = result ?: redirect(counting, report_fd, error);
	if (!result)
		counting->signals = program_take_signals();
	return result;
}

void counting_end(struct counting *counting)
{
	connection_close(&counting->connection);
	fd_close(&counting->signals);
	fd_close(&counting->own_output);
}

static int start(struct counting *counting, const struct program *program, struct error *error)
{
	g_autoptr(json_object) params = json_copy(counting->invocation->params);
	g_autoptr(json_object) started = NULL;

	if (!param_given(params, pid) && !param_given(params, all)) {
		param_set(params, pid, program->pid);
		param_set(params, on_exec, true);
	}
	return connection_call(&counting->connection, "count_start", params, &started, error);
}

static int fetch(struct counting *counting, const char *method, json_object **counts,
		 struct error *error)
{
	g_autoptr(json_object) params = json_object_new_object();
	int result;

	param_set(params, since_last, counting->interval);
	result = connection_call(&counting->connection, method, params, counts, error);
	if (!result && counting->interval) {
		counting->on_interval(counting, *counts);
		fflush(stdout);
	}
	return result;
}

/* Until the command or else the process ends, the time is up, or with no command a signal comes. */
static int follow(struct counting *counting, const struct program *program, struct error *error)
{
	pid_t pid = program->pid ?: param_get(counting->invocation->params, pid);
	AUTO_FD int pidfd = pid ? syscall(SYS_pidfd_open, pid, 0) : -1;
	struct pollfd waits[] = {
		{ pidfd, POLLIN, 0 },
		{ counting->signals, POLLIN, 0 },
		{ counting->connection.fd, POLLIN, 0 },
	};
	int64_t now = clock_monotonic();
	int64_t end = counting->duration ? now + counting->duration : INT64_MAX;
	int64_t tick = counting->interval ? now + counting->interval : INT64_MAX;
	int result = 0;

	if (pid && pidfd < 0)
		return errno == ESRCH ? 0 : error_from_errno(error, "cannot wait for %d", pid);
	for (; !result && now < end; now = clock_monotonic()) {
		int64_t left = MAX(MIN(end, tick) - now, 0);
		g_autoptr(json_object) counts = NULL;

		if (ppoll(waits, G_N_ELEMENTS(waits),
			  &(struct timespec){ left / NS_PER_S, left % NS_PER_S }, NULL) < 0)
			continue;
		if (waits[1].revents) {
			counting->interrupted = true;
			program_pass_signal(counting->signals, program);
		}
		/* The socket is readable only if the daemon hung up; the next call reports it. */
		if (waits[0].revents || waits[2].revents ||
		    (counting->interrupted && !program->pid))
			break;
		now = clock_monotonic();
		if (now >= tick && now < end) {
			tick += ((now - tick) / counting->interval + 1) * counting->interval;
			result = fetch(counting, "count_read", &counts, error);
		}
	}
	return result;
}

/* Keeps passing signals on, should the command outlive the counting. */
static int await(struct counting *counting, struct program *program)
{
	AUTO_FD int pidfd = program->pid ? syscall(SYS_pidfd_open, program->pid, 0) : -1;
	struct pollfd waits[] = { { pidfd, POLLIN, 0 }, { counting->signals, POLLIN, 0 } };

	while (pidfd >= 0 && poll(waits, G_N_ELEMENTS(waits), -1) > 0 && waits[1].revents) {
		counting->interrupted = true;
		program_pass_signal(counting->signals, program);
	}
	return program_wait(program);
}

int counting_run(struct counting *counting, json_object **counts, struct error *error)
{
	struct invocation *invocation = counting->invocation;
	struct program program = { 0 };
	int result = 0, status;

	*counts = NULL;
	if (invocation->argument_count)
		result = program_prepare(&program, invocation->arguments, counting->own_output,
					 error);
	result = result ?: start(counting, &program, error);
	if (result) {
		program_wait(&program);
		return result;
	}
	status = program.pid ? program_release(&program) : 0;
	if (status)
		return status;
	result = follow(counting, &program, error);
	status = await(counting, &program);
	return (result ?: fetch(counting, "count_stop", counts, error)) ?: status;
}

void counting_print_left_out(const json_object *left_out, const char *label)
{
	g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);

	JSON_FOR_EACH(first, i, left_out) {
		const char *reason = report_text(first, "reason");
		g_autoptr(GString) names = g_string_new(NULL);

		if (!g_hash_table_add(said, (void *)reason))
			continue;
		JSON_FOR_EACH(event, j, left_out)
			if (g_str_equal(report_text(event, "reason"), reason))
				g_string_append_printf(names, "%s%s", j > i ? ", " : "",
						       report_text(event, "name"));
		terminal_say("%s: %s", label, names->str);
		terminal_say("  because %s", reason);
	}
}
