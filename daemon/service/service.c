#include "service/service.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <linux/oom.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "collect/collector.h"
#include "common/cleanup.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/procfs.h"
#include "inspect/inspector.h"
#include "ipc/packet.h"
#include "opener/opener.h"
#include "server/server.h"
#include "service/privileges.h"
#include "service/reload.h"
#include "service/scrape_port.h"
#include "service/socket_file.h"
#include "service/state_setup.h"

#define SERVER_EXIT_TIMEOUT (60 * NS_PER_S)
#define HELPER_EXIT_TIMEOUT (2 * NS_PER_S)
/* The opener must reach a process's files before it exits, which may be in milliseconds. */
#define OPENER_NICENESS (-10)
/*
 * The unit shields the server from the OOM killer, since it holds the samples that are not yet
 * stored. The other roles give that up, so that a parser is killed first.
 */
#define INSPECTOR_OOM_SCORE 0
#define COLLECTOR_OOM_SCORE (-100)
/* The kernel's PROC_PID_INIT_INO. */
#define HOST_PID_NAMESPACE 0xeffffffcU

struct service {
	struct config *config;
	struct account account;
	struct event_plan plan;
	struct collector collector;
	int state;
	struct socket_file socket_file;
	int opener_socket;
	pid_t inspector, server, opener;
};

void service_block_sighup(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGHUP);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

/* The children inherit the mask, so a signal to the whole group still stops them in order. */
static int take_signals(void)
{
	static const int taken[] = { SIGTERM, SIGINT, SIGHUP, SIGCHLD };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < G_N_ELEMENTS(taken); i++)
		sigaddset(&set, taken[i]);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
}

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

/* Children inherit it. An operator who has exempted the whole daemon is obeyed. */
static void raise_oom_score(int score)
{
	static const char path[] = "/proc/self/oom_score_adj";
	long given = procfs_read_number(AT_FDCWD, path, score);
	AUTO_FD int file = -1;

	if (given >= score || given == OOM_SCORE_ADJ_MIN)
		return;
	file = open(path, O_WRONLY | O_CLOEXEC);
	if (file < 0 || dprintf(file, "%d", score) < 0)
		log_line("cannot write %s, so running out of memory may end the server first: %s",
			 path, strerror(errno));
}

/* A /proc from an outer namespace lists one pid for each level down to ours. */
static bool is_own_proc(int proc)
{
	g_autofree char *status = procfs_read(proc, "self/status");
	uint64_t pids[PROCFS_MAX_LIST];

	return status && procfs_field_list(status, "NSpid", pids) <= 1;
}

/* Returns a /proc that numbers processes as this one's PID namespace does. */
static int open_proc(struct error *error)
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

/* The child has this name and, above stderr, only these descriptors. */
static pid_t fork_role(const char *name, const int *fds, size_t fd_count)
{
	pid_t child = fork();

	if (child == 0) {
		prctl(PR_SET_NAME, name, 0, 0, 0);
		close_all_but(fds, fd_count);
	}
	return child;
}

/* Waits for a child, and kills it after `timeout`. 0 if it exited with status 0. */
static int reap_role(pid_t child, int64_t timeout)
{
	AUTO_FD int pidfd = syscall(SYS_pidfd_open, child, 0);
	struct pollfd ended = { pidfd, POLLIN, 0 };
	int status = -1;

	kill(child, SIGCONT); /* a stopped server still has samples to store */
	if (poll(&ended, 1, timeout / NS_PER_MS) <= 0) {
		kill(child, SIGKILL);
		/* Not even SIGKILL ends a thread that a filesystem has stalled. */
		poll(&ended, 1, 1000);
	}
	waitpid(child, &status, WNOHANG);
	return status == 0 ? 0 : -ECHILD;
}

static void exit_if_failed(int result, const struct error *error)
{
	if (result < 0) {
		log_line("%s", error->text);
		_exit(EXIT_FAILURE);
	}
}

/* Returns the server's end of the socket to the inspector. */
static int start_inspector(struct service *service, struct error *error)
{
	int ends[2];

	if (packet_socketpair(ends) < 0)
		return error_from_errno(error, "cannot make a socket");
	service->inspector = fork_role("cachemond-insp", &ends[0], 1);
	if (service->inspector == 0) {
		raise_oom_score(INSPECTOR_OOM_SCORE);
		exit_if_failed(privileges_drop_all(&service->account, error), error);
		_exit(inspector_main(ends[0]));
	}
	close(ends[0]);
	return service->inspector < 0 ? error_from_errno(error, "cannot fork") : ends[1];
}

/* If BPF fails to load, the collector says why and closes its end. */
static void await_collector(struct service *service, struct server_setup *setup)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	const struct loaded_message *loaded = (const void *)packet->data;

	if (packet_receive(setup->collector, packet, 0) < 0)
		_exit(EXIT_SUCCESS);
	service->plan.list = loaded->events;
	setup->has_stacks = loaded->has_stacks;
	setup->has_runtimes = loaded->has_runtimes;
}

static void become_server(struct service *service, struct server_setup *setup)
{
	struct error error;

	/* After the fork, so that the inspector and the opener never hold the port or the token. */
	exit_if_failed(scrape_port_open(service->config, setup, &error), &error);
	exit_if_failed(privileges_drop_all(&service->account, &error), &error);
	/* With relative paths, the server needs no access to the parent directories. */
	if (fchdir(service->state))
		exit_if_failed(error_from_errno(&error, "cannot enter the state directory"),
			       &error);
	umask(0077);
	await_collector(service, setup);
	exit_if_failed(server_run(setup, &error), &error);
	exit(EXIT_SUCCESS);
}

static int start_server(struct service *service, int listener, struct error *error)
{
	AUTO_FD int inspector = start_inspector(service, error);
	g_autofree char *state_path = g_canonicalize_filename(service->config->state_dir, NULL);
	g_autofree char *opener_lacks = privileges_lacked_for_files();
	int to_collector[2], to_opener[2];

	if (inspector < 0)
		return inspector;
	if (packet_socketpair(to_collector) < 0 || packet_socketpair(to_opener) < 0)
		return error_from_errno(error, "cannot make a socket");

	struct server_setup setup = { .config = service->config,
				      .events = &service->plan.list,
				      .state_path = state_path,
				      .opener_lacks = opener_lacks,
				      .listener = listener,
				      .collector = to_collector[0],
				      .opener = to_opener[0],
				      .inspector = inspector,
				      .proc = service->collector.proc,
				      .collector_pid = getpid(),
				      .inspector_pid = service->inspector };
	const int kept[] = { listener,	setup.collector, setup.opener,
			     inspector, setup.proc,	 service->state };

	service->server = fork_role("cachemond-serve", kept, G_N_ELEMENTS(kept));
	if (service->server == 0)
		become_server(service, &setup);
	raise_oom_score(COLLECTOR_OOM_SCORE);
	close(setup.collector);
	close(setup.opener);
	service->collector.outbox.socket = to_collector[1];
	service->opener_socket = to_opener[1];
	return service->server < 0 ? error_from_errno(error, "cannot fork") : 0;
}

static int start_opener(struct service *service, struct error *error)
{
	int ring = service->collector.sampling.opener_ring;
	const int kept[] = { service->opener_socket, ring, service->collector.proc };

	service->opener = fork_role("cachemond-open", kept, G_N_ELEMENTS(kept));
	if (service->opener == 0) {
		setpriority(PRIO_PROCESS, 0, OPENER_NICENESS);
		exit_if_failed(privileges_keep_for_opener(error), error);
		_exit(opener_main(service->opener_socket, ring, service->collector.proc,
				  service->collector.sampling.has_runtimes,
				  service->config->container_logs));
	}
	fd_close(&service->opener_socket);
	return service->opener < 0 ? error_from_errno(error, "cannot fork") : 0;
}

static int await_server(struct service *service, struct error *error)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	const struct loaded_message message = { service->plan.list,
						service->collector.sampling.has_stacks,
						service->collector.sampling.has_runtimes };
	const struct packet_out loaded = { MESSAGE_LOADED, &message, sizeof(message), NULL, 0 };
	int socket = service->collector.outbox.socket;

	if (packet_send(socket, &loaded, 0) == 0 && packet_receive(socket, packet, 0) == 0 &&
	    packet->type == MESSAGE_READY)
		return 0;
	error->text[0] = '\0';
	return -ECHILD;
}

static void check_pid_namespace(int proc, struct problems *problems)
{
	struct stat namespace;

	if (fstatat(proc, "self/ns/pid", &namespace, 0) == 0 &&
	    namespace.st_ino != HOST_PID_NAMESPACE)
		problems_raise(problems, PROBLEM_HOST_HIDDEN, "", SPOILS_PROCESSES,
			       "The daemon is in a PID namespace of its own, and samples only the "
			       "processes inside it. To sample the host, start it with "
			       "--pid=host (Docker, Podman) or hostPID: true (Kubernetes).");
}

static int start_sampling(struct service *service, struct error *error)
{
	struct collector *collector = &service->collector;
	struct sampling *sampling = &collector->sampling;
	const struct config *config = service->config;
	int proc = collector->proc;
	struct started_message started = { 0 };
	int result =
		sampling_start(sampling, config, &service->plan, proc, &collector->outbox, error);

	malloc_trim(0); /* libbpf has just freed its copy of the kernel's BTF */
	result = result ?: await_server(service, error);
	result = result ?: start_opener(service, error);
	result = result ?: counting_start(&collector->counting, sampling, proc, config, error);
	result = result
			 ?: perf_events_create(&collector->events, &service->plan, sampling, config,
					       proc, error);
	if (result < 0)
		return result;
	cpu_budget_init(&collector->budget, sampling, collector->events, &collector->problems,
			service->server);
	cpu_budget_configure(&collector->budget, config);
	started.bpf_bytes = sampling_bytes(sampling, proc);
	collector_watch_server(collector, service->server);
	started.stall_patience = collector->watchdog.server.patience;
	started.opener_pid = service->opener;
	for (unsigned int i = 0; i < service->plan.list.count; i++)
		started.periods[i] = perf_events_period(collector->events, i);
	check_pid_namespace(proc, &collector->problems);
	if (sampling->refused.text[0])
		problems_raise(&collector->problems, PROBLEM_BPF_PART_REFUSED, "",
			       config->stacks && !sampling->has_stacks ? SPOILS_STACKS : 0, "%s",
			       sampling->refused.text);
	privileges_report(&service->account, sampling->kernel_is_hidden, proc,
			  &collector->problems);
	outbox_post(&collector->outbox, MESSAGE_STARTED, &started, sizeof(started));
	return privileges_keep_for_collector(proc, error);
}

/* The server and the inspector fork before BPF is loaded, so they never have its maps. */
static int start(struct service *service, struct error *error)
{
	const struct config *config = service->config;
	AUTO_FD int listener = -1;
	int result = privileges_find_account(config->run_as, &service->account, error);

	result = result ?: privileges_check(&service->account, error);
	result = result ?: event_plan_make(&service->plan, config, error);
	if (result < 0)
		return result;
	service->collector.proc = open_proc(error);
	if (service->collector.proc < 0)
		return service->collector.proc;
	service->state = state_setup(config->state_dir, &service->account, error);
	if (service->state < 0) {
		privileges_explain_state(service->state, error);
		return service->state;
	}
	if (config->debuginfod)
		state_setup_downloads(&service->account);
	listener = socket_file_open(&service->socket_file, config->socket, error);
	if (listener < 0)
		return listener;
	return start_server(service, listener, error) ?: start_sampling(service, error);
}

/* Each child ends when its socket closes. Returns whether the server stored everything. */
static bool stop(struct service *service)
{
	struct collector *collector = &service->collector;
	bool stored = true;

	socket_file_close(&service->socket_file);
	if (collector->events)
		perf_events_destroy(collector->events);
	fd_close(&collector->outbox.socket);
	fd_close(&service->opener_socket);
	if (service->server > 0)
		stored = reap_role(service->server, SERVER_EXIT_TIMEOUT) == 0;
	if (service->opener > 0)
		reap_role(service->opener, HELPER_EXIT_TIMEOUT);
	if (service->inspector > 0)
		reap_role(service->inspector, HELPER_EXIT_TIMEOUT);
	counting_stop(&collector->counting);
	sampling_clear(&collector->sampling);
	outbox_clear(&collector->outbox);
	fd_close(&collector->proc);
	fd_close(&service->state);
	return stored;
}

static void on_hangup(void *context)
{
	struct service *service = context;

	reload_settings(service->config, &service->collector);
}

static void each_second(void *context)
{
	struct service *service = context;
	struct collector *collector = &service->collector;
	const char *cgroup = service->config->only_cgroup;
	struct error error;

	socket_file_check(&service->socket_file, collector);
	if (cgroup && sampling_follow_cgroup(&collector->sampling, cgroup, &error) < 0)
		problems_raise(&collector->problems, PROBLEM_CGROUP_LOST, "", SPOILS_SAMPLES,
			       "Nothing is sampled until the cgroup is made again (%s).",
			       error.text);
	else
		problems_clear(&collector->problems, PROBLEM_CGROUP_LOST, "",
			       "the cgroup is back, and is sampled");
}

int service_run(struct config *config, struct error *error)
{
	g_autofree struct service *service = g_new0(struct service, 1);
	struct collector *collector = &service->collector;
	AUTO_FD int signals = take_signals();
	int result;

	service->config = config;
	collector->signals = signals;
	collector->on_hangup = on_hangup;
	collector->each_second = each_second;
	collector->context = service;
	collector->problems.outbox = &collector->outbox;
	collector->outbox.socket = collector->proc = service->state = service->opener_socket = -1;
	umask(0022);
	raise_descriptor_limit();
	mallopt(M_ARENA_MAX, 1); /* an arena for each thread would cost megabytes */
	result = start(service, error) ?: collector_run(collector, error);
	if (!stop(service) && result == 0)
		result = error_set(error, EIO, "the last samples may not have been stored");
	return result;
}
