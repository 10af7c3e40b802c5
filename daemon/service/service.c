#include "service/service.h"

#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "collect/collector.h"
#include "common/cleanup.h"
#include "common/clock.h"
#include "common/log.h"
#include "inspect/inspector.h"
#include "ipc/packet.h"
#include "opener/opener.h"
#include "server/server.h"
#include "service/capabilities.h"
#include "service/claims.h"
#include "service/reload.h"
#include "service/roles.h"
#include "service/scrape_port.h"
#include "service/socket_file.h"
#include "service/surroundings.h"

#define SERVER_PATIENCE (60 * NS_PER_S)
#define HELPER_PATIENCE (2 * NS_PER_S)
/* The opener races processes that live for a few milliseconds. */
#define OPENER_NICENESS (-10)

struct service {
	struct config *config;
	struct account account;
	struct event_plan plan;
	struct collector collector;
	int state;
	struct socket_file *socket_file;
	int opener_socket;
	pid_t inspector, server, opener;
};

void service_hold_hangups(void)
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
	service->inspector = role_fork("cachemond-insp", &ends[0], 1);
	if (service->inspector == 0) {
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
}

static void become_server(struct service *service, struct server_setup *setup)
{
	struct error error;

	/* After the fork, so that the inspector and the opener never hold the port or the token. */
	exit_if_failed(scrape_port_claim(service->config, setup, &error), &error);
	exit_if_failed(privileges_drop_all(&service->account, &error), &error);
	/* From here on it needs no right to the directories above. */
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
	g_autofree char *opener_lacks = capabilities_lacked_for_files();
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

	service->server = role_fork("cachemond-serve", kept, G_N_ELEMENTS(kept));
	if (service->server == 0)
		become_server(service, &setup);
	close(setup.collector);
	close(setup.opener);
	service->collector.outbox.socket = to_collector[1];
	service->opener_socket = to_opener[1];
	return service->server < 0 ? error_from_errno(error, "cannot fork") : 0;
}

static int start_opener(struct service *service, struct error *error)
{
	int ring = sampling_opener_ring(service->collector.sampling);
	const int kept[] = { service->opener_socket, ring, service->collector.proc };

	service->opener = role_fork("cachemond-open", kept, G_N_ELEMENTS(kept));
	if (service->opener == 0) {
		setpriority(PRIO_PROCESS, 0, OPENER_NICENESS);
		exit_if_failed(privileges_keep_for_opener(error), error);
		_exit(opener_main(service->opener_socket, ring, service->collector.proc));
	}
	fd_close(&service->opener_socket);
	return service->opener < 0 ? error_from_errno(error, "cannot fork") : 0;
}

static int await_server(struct service *service, struct error *error)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	const struct loaded_message message = { service->plan.list,
						sampling_has_stacks(service->collector.sampling) };
	const struct packet_out loaded = { MESSAGE_LOADED, &message, sizeof(message), NULL, 0 };
	int socket = service->collector.outbox.socket;

	if (packet_send(socket, &loaded, 0) == 0 && packet_receive(socket, packet, 0) == 0 &&
	    packet->type == MESSAGE_READY)
		return 0;
	error->text[0] = '\0';
	return -ECHILD;
}

static int start_sampling(struct service *service, struct error *error)
{
	struct collector *collector = &service->collector;
	struct started_message started = { 0 };
	int result = sampling_create(&collector->sampling, service->config, &service->plan,
				     collector->proc, &collector->outbox, error);

	malloc_trim(0); /* libbpf has just freed its copy of the kernel's BTF */
	result = result ?: await_server(service, error);
	result = result ?: start_opener(service, error);
	result = result
			 ?: counting_create(&collector->counting, collector->sampling,
					    collector->proc, service->config, error);
	result = result
			 ?: perf_events_create(&collector->events, &service->plan,
					       collector->sampling, service->config,
					       collector->proc, error);
	if (result < 0)
		return result;
	started.bpf_bytes = sampling_bytes(collector->sampling, collector->proc);
	collector->watchdog = watchdog_make(service->server, collector->proc, &collector->problems);
	started.stall_patience = collector->watchdog.server.patience;
	started.opener_pid = service->opener;
	for (unsigned int i = 0; i < service->plan.list.count; i++)
		started.periods[i] = perf_events_period(collector->events, i);
	surroundings_check(collector->proc, collector->sampling, service->config,
			   &collector->problems);
	capabilities_report(&service->account, sampling_kernel_is_hidden(collector->sampling),
			    collector->proc, &collector->problems);
	outbox_post(&collector->outbox, MESSAGE_STARTED, &started, sizeof(started));
	return privileges_keep_for_collector(collector->proc, error);
}

/* The server and the inspector fork before BPF is loaded, so they never have its maps. */
static int start(struct service *service, struct error *error)
{
	const struct config *config = service->config;
	AUTO_FD int listener = -1;
	int result = privileges_find_account(config->run_as, &service->account, error);

	result = result ?: capabilities_check(&service->account, error);
	result = result ?: event_plan_make(&service->plan, config, error);
	if (result < 0)
		return result;
	service->collector.proc = claim_proc(error);
	if (service->collector.proc < 0)
		return service->collector.proc;
	service->state = claim_state(config->state_dir, &service->account, error);
	if (service->state < 0) {
		capabilities_explain_state(service->state, error);
		return service->state;
	}
	listener = socket_file_claim(&service->socket_file, config->socket, error);
	if (listener < 0)
		return listener;
	return start_server(service, listener, error) ?: start_sampling(service, error);
}

/* Each child ends when its socket closes. Returns whether the server stored everything. */
static bool stop(struct service *service)
{
	struct collector *collector = &service->collector;
	bool stored = true;

	g_clear_pointer(&service->socket_file, socket_file_release);
	if (collector->events)
		perf_events_destroy(collector->events);
	fd_close(&collector->outbox.socket);
	fd_close(&service->opener_socket);
	if (service->server > 0)
		stored = role_reap(service->server, SERVER_PATIENCE) == 0;
	if (service->opener > 0)
		role_reap(service->opener, HELPER_PATIENCE);
	if (service->inspector > 0)
		role_reap(service->inspector, HELPER_PATIENCE);
	if (collector->counting)
		counting_destroy(collector->counting);
	if (collector->sampling)
		sampling_destroy(collector->sampling);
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

	socket_file_tend(service->socket_file, &service->collector);
	surroundings_follow_cgroup(service->collector.sampling, service->config,
				   &service->collector.problems);
}

int service_run(struct config *config, struct error *error)
{
	g_autofree struct service *service = g_new0(struct service, 1);
	AUTO_FD int signals = take_signals();
	int result;

	service->config = config;
	service->collector = (struct collector){ .outbox.socket = -1,
						 .proc = -1,
						 .signals = signals,
						 .on_hangup = on_hangup,
						 .each_second = each_second,
						 .context = service };
	service->collector.problems.outbox = &service->collector.outbox;
	service->state = service->opener_socket = -1;
	umask(0022);
	raise_descriptor_limit();
	mallopt(M_ARENA_MAX, 1); /* an arena for each thread would cost megabytes */
	result = start(service, error) ?: collector_run(&service->collector, error);
	if (!stop(service) && result == 0)
		result = error_set(error, EIO, "the last samples may not have been stored");
	return result;
}
