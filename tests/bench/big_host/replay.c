/*
 * That host's samples through the real server, inspector and store, with the corpus's real files.
 * This process stands in for the collector and the opener, and its seconds pass faster than the
 * clock's, so the server has less time for each than it would have.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "common/containers.h"
#include "common/json.h"
#include "common/procfs.h"
#include "inspect/inspector.h"
#include "ipc/envelope.h"
#include "ipc/messages.h"
#include "ipc/outbox.h"
#include "server/server.h"
#include "tests/bench/big_host/load.h"

#define SPEED 4
/* Files are read in these seconds, which pass at the clock's pace and are not measured. */
#define WARM_UP 20
/* These pass at that pace too, at the start of every five minutes, or samples would pile up. */
#define ROLLUP_SECONDS 8
/* As the collector's maps would be sized. */
#define ANNOUNCEMENTS_IN_AN_EPOCH (LOAD_SAMPLES_A_SECOND * 3 / 2)
#define SOCKET_NAME "socket"
#define QUERY_ROUNDS 9

struct replay {
	struct load *load;
	int proc;
	pid_t server;
	pid_t inspector;
	struct outbox collector;
	struct outbox opener;
	GHashTable *files; /* by id, those that the server knows */
	GHashTable *announced; /* processes and stacks, in this epoch */
	GHashTable *kernel_names;
	uint32_t epoch;
	int64_t samples;
	struct draw draw;
	struct stack_record stack;
	struct packet packet;
};

static int listen_here(void)
{
	struct sockaddr_un address = { AF_UNIX, SOCKET_NAME };
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

	unlink(SOCKET_NAME);
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 1))
		g_error("cannot listen: %s", strerror(errno));
	return listener;
}

/* Before the corpus is read, so that neither process has it in its memory. */
static void start_roles(struct replay *replay)
{
	struct server_setup setup = { .has_stacks = true,
				      .state_path = ".",
				      .http_listener = -1,
				      .proc = replay->proc,
				      .collector_pid = getpid() };
	int inspector[2], collector[2], opener[2];
	struct event_list events;
	struct config config;
	struct error error;

	if (packet_socketpair(inspector) < 0)
		g_error("cannot make sockets");
	if (!(replay->inspector = fork())) {
		close(inspector[0]);
		_exit(inspector_main(inspector[1]));
	}
	if (packet_socketpair(collector) < 0 || packet_socketpair(opener) < 0)
		g_error("cannot make sockets");
	if ((replay->server = fork())) {
		replay->collector.socket = collector[0];
		replay->opener.socket = opener[0];
		close(inspector[0]);
		return;
	}
	close(collector[0]);
	close(opener[0]);
	mallopt(M_ARENA_MAX, 1); /* as the service does */
	require(config_load(&config, 3, (char *[]){ "", "--config", "/dev/null", NULL }, &error),
		&error);
	load_events(&events);
	setup.config = &config;
	setup.events = &events;
	setup.listener = listen_here();
	setup.collector = collector[1];
	setup.opener = opener[1];
	setup.inspector = inspector[0];
	setup.inspector_pid = replay->inspector;
	require(server_run(&setup, &error), &error);
	_exit(0);
}

static void take_request(struct replay *replay, struct outbox *role)
{
	struct packet *packet = &replay->packet;

	while (packet_receive(role->socket, packet, MSG_DONTWAIT) == 0) {
		if (packet->type == MESSAGE_PING)
			outbox_post(role, MESSAGE_ALIVE, &(bool){ true }, sizeof(bool));
		else if (packet->type == MESSAGE_FIND_DEBUG)
			outbox_post(role, MESSAGE_DEBUG_FILES, packet->data, sizeof(uint64_t));
		else if (packet->type == MESSAGE_FORGET_FILE)
			g_hash_table_remove(replay->files, ID_KEY(*(uint64_t *)packet->data));
		packet_close_fds(packet);
	}
}

/* Until the monotonic clock says `until`, and all has been sent. */
static void serve_until(struct replay *replay, int64_t until)
{
	struct outbox *roles[] = { &replay->opener, &replay->collector };

	while (clock_monotonic() < until || roles[0]->packets.length || roles[1]->packets.length) {
		struct pollfd waits[2];

		for (int i = 0; i < 2; i++) {
			take_request(replay, roles[i]);
			if (outbox_flush(roles[i]) < 0)
				g_error("the server has gone");
			waits[i] =
				(struct pollfd){ roles[i]->socket,
						 POLLIN | (roles[i]->packets.length ? POLLOUT : 0),
						 0 };
		}
		poll(waits, 2, 10);
	}
}

static void announce_file(struct replay *replay, uint64_t id, const struct object *object,
			  unsigned int build)
{
	struct file_message message = { .id = id, .content = id };
	AUTO_FD int file = open(object->path, O_RDONLY | O_CLOEXEC);
	AUTO_FD int envelope = file < 0 ? -1 : envelope_seal(file);

	/* Such as a program that the corpus's compiler made. */
	message.failure = file < 0 ? ESRCH : 0;
	g_snprintf(message.path, sizeof(message.path), "/build-%u%s", build, object->path);
	outbox_post(&replay->opener, MESSAGE_FILE_SEEN, &message, sizeof(message));
	outbox_post_packet(&replay->opener,
			   &(struct packet_out){ MESSAGE_FILE_OPENED, &message, sizeof(message),
						 &envelope, file >= 0 });
}

static void announce(struct replay *replay, struct record *record, uint16_t type, uint64_t id,
		     size_t size)
{
	*record = (struct record){ type, size, replay->epoch, id };
	outbox_append(&replay->collector, MESSAGE_RECORDS, record, size);
}

static struct place kernel_place(struct replay *replay, struct frame frame)
{
	uint64_t id = hash_mix(hash_mix(1, (uintptr_t)frame.symbol), frame.offset);

	if (g_hash_table_add(replay->kernel_names, ID_KEY(id))) {
		struct kernel_name_record record = { .offset = frame.offset };

		g_snprintf(record.text, sizeof(record.text), "%s+0x%" PRIx64 "/0x%" PRIx64,
			   frame.symbol->name ?: "unnamed", frame.offset - frame.symbol->offset,
			   frame.symbol->size);
		announce(replay, &record.head, RECORD_KERNEL_NAME, id, sizeof(record));
	}
	return (struct place){ PLACE_KERNEL, id };
}

static struct place place_of(struct replay *replay, struct frame frame)
{
	const struct object *object = frame.symbol->object;
	uint64_t id = hash_mix((uintptr_t)object, replay->draw.build) | PLACE_FIRST_FILE;

	if (object->kind == OBJECT_KERNEL)
		return kernel_place(replay, frame);
	if (object->kind != OBJECT_FILE)
		return (struct place){ PLACE_VDSO, frame.offset };
	if (!g_hash_table_contains(replay->files, ID_KEY(id))) {
		g_hash_table_add(replay->files, ID_KEY(id));
		announce_file(replay, id, object, replay->draw.build);
	}
	return (struct place){ id, frame.offset };
}

static uint64_t identify_stack(struct replay *replay)
{
	struct stack_record *stack = &replay->stack;
	const struct draw *draw = &replay->draw;
	uint64_t id = stack->truncated = draw->truncated;

	for (uint32_t i = 0; i < draw->depth; i++) {
		stack->callers[i] = place_of(replay, draw->callers[i]);
		id = hash_mix(hash_mix(id, stack->callers[i].file), stack->callers[i].offset);
	}
	if (g_hash_table_add(replay->announced, ID_KEY(id |= 1)))
		announce(replay, &stack->head, RECORD_STACK, id,
			 offsetof(struct stack_record, callers) +
				 draw->depth * sizeof(struct place));
	return id;
}

static uint64_t identify_process(struct replay *replay)
{
	const struct draw *draw = &replay->draw;
	uint64_t id = 2 * (draw->process + UINT64_C(1));

	if (g_hash_table_add(replay->announced, ID_KEY(id))) {
		struct process_record record = { .exec_id = id,
						 .started = 1,
						 .named = 1,
						 .host_pid = 1000 + draw->process,
						 .uid = 1000 + draw->service % 10,
						 .pids = { { 0, 1000 + draw->process } } };
		int length = g_snprintf(record.cgroup, sizeof(record.cgroup),
					"service-%u.service%csystem.slice", draw->service, 0);

		g_snprintf(record.comm, sizeof(record.comm), "service-%u", draw->service);
		announce(replay, &record.head, RECORD_PROCESS, id,
			 offsetof(struct process_record, cgroup) + length + 1);
	}
	return id;
}

/* Each sample is a count of its own, which is the most that BPF could send. */
static void send_second(struct replay *replay, int64_t end)
{
	g_autofree struct count_entry *counts = g_new(struct count_entry, LOAD_SAMPLES_A_SECOND);
	struct tick_message tick = { .end = end,
				     .duration = NS_PER_S,
				     .budget = { .limit = 1,
						 .rate = LOAD_RATE,
						 .stacks_one_in = 1,
						 .stacks_were_one_in = 1 } };

	load_retune(replay->load);
	for (int i = 0; i < LOAD_SAMPLES_A_SECOND; i++) {
		load_draw(replay->load, &replay->draw);
		counts[i] = (struct count_entry){ .key.event = replay->draw.event,
						  .value = { 1, replay->draw.value } };
		counts[i].key.process = identify_process(replay);
		counts[i].key.place = place_of(replay, replay->draw.leaf);
		counts[i].key.stack = identify_stack(replay);
	}
	for (int i = 0; i < LOAD_SAMPLES_A_SECOND; i++)
		outbox_append(&replay->collector, MESSAGE_COUNTS, &counts[i], sizeof(counts[i]));
	if (g_hash_table_size(replay->announced) >= ANNOUNCEMENTS_IN_AN_EPOCH) {
		g_hash_table_remove_all(replay->announced);
		replay->epoch++;
	}
	tick.epoch = replay->epoch;
	for (int event = 0; event < LOAD_EVENTS; event++)
		tick.events[event] = (struct event_tick){ .period = 1, .covered = NS_PER_S };
	outbox_post(&replay->collector, MESSAGE_TICK, &tick, sizeof(tick));
	replay->samples += LOAD_SAMPLES_A_SECOND;
}

static double cpu_seconds(const struct replay *replay)
{
	const pid_t pids[] = { replay->server, replay->inspector };
	uint64_t ticks = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(pids); i++) {
		g_autofree char *stat = procfs_read(replay->proc, "%d/stat", pids[i]);

		for (int field = PROCFS_STAT_USER_TIME; field <= PROCFS_STAT_CHILDREN_SYSTEM_TIME;
		     field++)
			ticks += procfs_stat_field(stat, field);
	}
	return (double)ticks / sysconf(_SC_CLK_TCK);
}

static double peak_megabytes(const struct replay *replay)
{
	g_autofree char *status = procfs_read(replay->proc, "%d/status", replay->server);

	return (double)procfs_field(status, "VmHWM") / 1024;
}

static json_object *ask(const char *params)
{
	struct sockaddr_un address = { AF_UNIX, SOCKET_NAME };
	int connection = socket(AF_UNIX, SOCK_STREAM, 0);
	g_autoptr(json_object) reply = NULL;
	g_autofree char *line = NULL;
	g_autoptr(FILE) stream = NULL;

	if (connect(connection, (struct sockaddr *)&address, sizeof(address)))
		g_error("cannot connect: %s", strerror(errno));
	dprintf(connection, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"query\",\"params\":%s}\n",
		params);
	stream = fdopen(connection, "r");
	if (getline(&line, &(size_t){ 0 }, stream) < 0 ||
	    !json_get(reply = json_tokener_parse(line), "result"))
		g_error("%s gave %s", params, line ?: "no answer");
	return json_object_get(json_get(reply, "result"));
}

DEFINE_NUMBER_ORDER(compare_times, double)

static void time_top_20(const char *by)
{
	g_autofree char *params = g_strdup_printf("{\"since\":\"30d\",\"by\":\"%s\"}", by);
	g_autofree char *name = g_strdup_printf("top 20 over 30 days, by %s", by);
	double ms[QUERY_ROUNDS];

	for (int i = 0; i < QUERY_ROUNDS; i++) {
		int64_t began = clock_monotonic();

		json_object_put(ask(params));
		ms[i] = (double)(clock_monotonic() - began) / NS_PER_MS;
	}
	qsort(ms, QUERY_ROUNDS, sizeof(ms[0]), compare_times);
	show(name, "%.0f ms (%.0f to %.0f)", ms[QUERY_ROUNDS / 2], ms[0], ms[QUERY_ROUNDS - 1]);
}

static void check_samples(const struct replay *replay, int64_t start)
{
	struct event_list events;
	int64_t reported = 0, unnamed = 0;

	load_events(&events);
	for (int event = 0; event < LOAD_EVENTS; event++) {
		g_autofree char *params =
			g_strdup_printf("{\"since\":\"@%" PRId64
					"\",\"by\":\"symbol\",\"limit\":0,\"event\":\"%s\"}",
					start / NS_PER_S, events.events[event].name);
		g_autoptr(json_object) report = ask(params);

		JSON_FOR_EACH(row, i, json_get(report, "rows")) {
			reported += json_get_int(row, "samples");
			unnamed += json_get(row, "symbol") ? 0 : json_get_int(row, "samples");
		}
	}
	show("samples lost", "%" PRId64 " of %" PRId64, replay->samples - reported,
	     replay->samples);
	show("  with no function, as in stripped programs", "%.0f%%", 100.0 * unnamed / reported);
}

void replay_run(const char *corpus, unsigned int seconds)
{
	struct replay *replay = g_new0(struct replay, 1);
	int64_t start = (clock_wall() / NS_PER_S - seconds + seconds / SPEED) * NS_PER_S, due;
	double cpu = 0;

	replay->proc = open("/proc", O_PATH | O_DIRECTORY);
	start_roles(replay);
	replay->load = load_create(corpus);
	replay->files = id_table_create(NULL);
	replay->announced = id_table_create(NULL);
	replay->kernel_names = id_table_create(NULL);
	outbox_post(&replay->collector, MESSAGE_STARTED,
		    &(struct started_message){ .opener_pid = getpid(), .stall_patience = 60 },
		    sizeof(struct started_message));
	due = clock_monotonic();
	for (unsigned int second = 1; second <= WARM_UP + seconds; second++) {
		send_second(replay, start + second * NS_PER_S);
		bool is_in_rollup = (start / NS_PER_S + second) % 300 < ROLLUP_SECONDS;
		serve_until(replay,
			    due += NS_PER_S / (second <= WARM_UP || is_in_rollup ? 1 : SPEED));
		cpu = second == WARM_UP ? cpu_seconds(replay) : cpu;
	}
	serve_until(replay, clock_monotonic() + 3 * NS_PER_S);
	show("the daemon's CPU for a sample", "%.2f µs",
	     (cpu_seconds(replay) - cpu) * 1e6 / seconds / LOAD_SAMPLES_A_SECOND);
	show("the server's most memory", "%.0f MB", peak_megabytes(replay));
	time_top_20("symbol");
	time_top_20("comm,symbol");
	time_top_20("process,symbol");
	check_samples(replay, start);
	close(replay->collector.socket);
	waitpid(replay->server, NULL, 0);
	unlink(SOCKET_NAME);
}
