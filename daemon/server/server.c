#include "server/server.h"

#include <sys/eventfd.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "common/procfs.h"
#include "ipc/loop.h"
#include "objects/cache_policy.h"
#include "objects/debug_watch.h"
#include "objects/fetcher.h"
#include "objects/object_cache.h"
#include "query/health.h"
#include "query/object_files.h"
#include "server/actions.h"
#include "server/calls.h"
#include "server/clients.h"
#include "server/role_watch.h"
#include "server/scrapes.h"
#include "server/state.h"
#include "tables/shelf.h"

/* At shutdown, files that are being read get this long to give their names. */
#define LAST_NAMES_PATIENCE (3 * NS_PER_S)
#define LAST_NAMES_POLL_US 30000
/* Waking two threads each second would be a third of what the idle daemon costs. */
#define REVIEW_FILES_EVERY (5 * NS_PER_S)

static void take_started(struct server *server, const struct started_message *message)
{
	const struct server_setup *setup = server->setup;
	const pid_t pids[] = { setup->collector_pid, message->opener_pid, getpid(),
			       setup->inspector_pid };
	struct health *health = &server->health;

	health->started = clock_wall();
	health->started_monotonic = clock_monotonic();
	health->rate = setup->config->rate;
	health->budget = (struct budget_tick){ .limit = setup->config->max_cpu / 100,
					       .rate = health->rate,
					       .stacks_one_in = 1 };
	health->bpf_bytes = message->bpf_bytes;
	memcpy(health->pids, pids, sizeof(pids));
	memcpy(health->periods, message->periods, sizeof(message->periods));
	server->role_watch = role_watch_create(server, message);
	server->clients = clients_create(server, setup->listener);
	if (setup->http_listener >= 0)
		server->scrapes = scrapes_create(server);
}

static void take_settings(struct server *server, const struct settings_message *settings)
{
	server->health.rate = settings->rate;
	if (server->scrapes)
		scrapes_take_settings(server->scrapes, settings);
	log_line("%s", settings->news);
}

static void add_to_health(struct server *server, const struct tick_message *tick,
			  const struct batch *batch)
{
	struct health *health = &server->health;

	health->ticked += tick->duration;
	health->budget = tick->budget;
	thinning_take_tick(&health->thinned, tick);
	for (unsigned int i = 0; i < server->setup->events->count; i++) {
		health->periods[i] = tick->events[i].period;
		health->coverage[i].covered += batch->coverage[i].covered;
		health->coverage[i].lost += batch->coverage[i].lost;
		health->coverage[i].extrapolated += batch->coverage[i].extrapolated;
		if (!event_is_counted(&server->setup->events->events[i]))
			health->lost_to_full_map += tick->events[i].lost;
	}
	STRUCTS_FOR_EACH(const struct sample, sample, i, batch->samples)
		health->samples[sample->event] += sample->samples;
	event_health_update(health, server->setup->events, tick);
	health->lost_unannounced = resolver_unannounced(server->resolver);
	health->reading_names = resolver_is_busy(server->resolver);
}

static void take_tick(struct server *server, const struct tick_message *tick)
{
	struct batch *batch = resolver_tick(server->resolver, tick);
	int64_t review_every = MIN(server->setup->config->interval, REVIEW_FILES_EVERY);
	bool reviews_files = batch->start / review_every != batch->end / review_every;
	bool seals = false;

	add_to_health(server, tick, batch);
	if (tick->flags & TICK_WAS_ASKED_FOR) {
		marks_take_batch(server, batch);
		seals = seal_take_batch(server, batch);
	}
	recordings_tick(server, batch);
	cgroup_watch_tick(&server->cgroup_watch, batch, server->setup->proc,
			  &server->health.problems);
	if (server->scrapes)
		scrapes_tick(server->scrapes, batch);
	history_add(server->history, batch);
	if (seals)
		history_seal(server->history, &server->seal.write);
	if (reviews_files) {
		history_review(server->history);
		object_cache_review(server->context.objects);
		debug_watch_review(server->context.debug_watch);
		fetcher_review(server->context.fetcher);
	}
	history_report(server->history, &server->health);
	if (tick->flags & TICK_ANSWERS_PAUSE)
		pause_answer(server);
}

static void on_stop_timer(int unused G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *argument)
{
	struct server *server = argument;

	if (!resolver_is_busy(server->resolver) || clock_monotonic() > server->stop_by)
		event_base_loopbreak(server->base);
}

static void begin_stopping(struct server *server)
{
	g_clear_pointer(&server->role_watch, role_watch_destroy);
	g_clear_pointer(&server->clients, clients_destroy);
	server->stop_by = clock_monotonic() + LAST_NAMES_PATIENCE;
	event_add(server->stop_timer, &(struct timeval){ 0, LAST_NAMES_POLL_US });
}

static void on_collector(void *context, struct packet *packet)
{
	struct server *server = context;
	int64_t began = clock_thread();

	if (packet && server->role_watch)
		role_watch_hear_collector(server->role_watch, packet);
	if (!packet)
		begin_stopping(server);
	else if (packet->type == MESSAGE_STARTED)
		take_started(server, (const void *)packet->data);
	else if (packet->type == MESSAGE_PROBLEM)
		problems_take(&server->health.problems, (const void *)packet->data);
	else if (packet->type == MESSAGE_SETTINGS)
		take_settings(server, (const void *)packet->data);
	else if (packet->type == MESSAGE_LISTENER)
		clients_listen(server->clients, fd_steal(&packet->fds[0]));
	else if (packet->type == MESSAGE_TICK)
		take_tick(server, (const void *)packet->data);
	else
		resolver_take_message(server->resolver, packet);
	if (packet)
		cost_meter_charge(server, packet, began);
}

static void on_opener(void *context, struct packet *packet)
{
	struct server *server = context;

	if (packet && server->role_watch)
		role_watch_hear_opener(server->role_watch, packet);
	if (packet)
		resolver_take_message(server->resolver, packet);
}

static void on_woken(int wake, short what G_GNUC_UNUSED, void *argument)
{
	struct server *server = argument;
	eventfd_t count;

	eventfd_read(wake, &count);
	calls_answer_finished(server->calls);
	recordings_answer_stored(server);
	seal_answer_stored(server);
}

static void serve(struct server *server, uint64_t sequence)
{
	const struct server_setup *setup = server->setup;
	struct resolver_context *resolving = &server->resolving;
	struct loop_event *woken;

	server->base = event_base_new();
	woken = event_new(server->base, server->wake, EV_READ | EV_PERSIST, on_woken, server);
	event_add(woken, NULL);
	server->stop_timer = event_new(server->base, -1, EV_PERSIST, on_stop_timer, server);
	server->context.has_stacks = resolving->has_stacks = setup->has_stacks;
	resolving->has_runtimes = setup->has_runtimes;
	resolving->runtime_notes = &server->health.runtime_notes;
	resolving->unwind_words = config_unwind_words(setup->config);
	resolving->shelf = shelf_create(SHELF_DISK_BYTES(setup->config->max_disk));
	resolving->problems = &server->health.problems;
	resolving->opener_lacks = setup->opener_lacks;
	resolving->container_logs = setup->config->container_logs;
	resolving->clock = host_clock_read(setup->proc);
	resolving->collector = link_create(server->base, setup->collector, on_collector, server);
	resolving->opener = link_create(server->base, setup->opener, on_opener, server);
	resolving->jobs = jobs_create(server->base, setup->inspector);
	server->context.objects = object_cache_create(
		".", OBJECT_CACHE_BYTES(setup->config->max_disk), setup->inspector);
	server->context.fetcher = resolving->fetcher;
	server->context.paths = path_opener_create();
	server->context.debug_watch = debug_watch_create();
	resolving->cache_policy = cache_policy_create(server->context.objects);
	server->resolver = resolver_create(resolving, setup->events, sequence, setup->proc);
	server->calls = calls_create(server);
	server->marks_spent_until = id_table_create(NULL);
	server->recordings = g_ptr_array_new();
	link_send(resolving->collector, MESSAGE_READY, NULL, 0);

	event_base_dispatch(server->base);

	if (server->health.started)
		history_add(server->history, resolver_finish(server->resolver));
	recordings_clear(server);
	seal_clear(server);
	calls_fail_all(&server->marks);
	calls_fail_all(&server->pauses);
	g_hash_table_unref(server->marks_spent_until);
	calls_destroy(server->calls);
	g_clear_pointer(&server->scrapes, scrapes_destroy);
	resolver_destroy(server->resolver);
	shelf_destroy(resolving->shelf);
	cache_policy_destroy(resolving->cache_policy);
	debug_watch_destroy(server->context.debug_watch);
	path_opener_destroy(server->context.paths);
	object_cache_destroy(server->context.objects);
	jobs_destroy(resolving->jobs);
	link_destroy(resolving->opener);
	link_destroy(resolving->collector);
	event_free(server->stop_timer);
	event_free(woken);
	event_base_free(server->base);
}

uint64_t server_store_bytes(const struct config *config)
{
	return config->max_disk - OBJECT_CACHE_BYTES(config->max_disk) - fetcher_capacity(config) -
	       SHELF_DISK_BYTES(config->max_disk);
}

int server_run(const struct server_setup *setup, struct error *error)
{
	const struct config *config = setup->config;
	AUTO_FD int wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	struct server server = {
		.setup = setup,
		.wake = wake,
		.context = { .config = config,
			     .events = setup->events,
			     .state_path = setup->state_path,
			     .inspector = setup->inspector,
			     .proc = setup->proc },
	};
	g_autofree char *boot_id = procfs_read(setup->proc, "sys/kernel/random/boot_id");
	AUTO(store) *store = NULL;
	int result = store_open(&store, setup->events, boot_id ? g_strchomp(boot_id) : "",
				server_store_bytes(config), error);

	if (result < 0)
		return error_set(error, -result, "cannot use %s/" STORE_FILE ": %s",
				 setup->state_path, error->text);
	result = fetcher_create(config, &server.resolving.fetcher, error);
	if (result < 0)
		return result;
	server.history = history_create(store, config->interval,
					config->metrics_detail ? SCRAPES_KEPT_FOR : 0);
	serve(&server, store_sequence(store));
	fetcher_destroy(server.resolving.fetcher);
	return history_finish(server.history, error);
}
