#include "count/session.h"

#include <math.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/sysinfo.h>

#include "ipc/packet.h"
#include "perf/counter_set.h"
#include "perf/event_probe.h"
#include "sampler/sampling.h"

_Static_assert(sizeof(struct counting_reply) <= PACKET_MAX_SIZE, "a reply is one packet");

int count_session_reply(struct count_session *session, int result)
{
	struct counting_reply *reply = &session->reply;

	reply->failure = -result;
	if (result)
		reply->entry_count = 0;
	return packet_send(session->channel,
			   &(struct packet_out){ .type = COUNTING_REPLY,
						 .data = reply,
						 .size = counting_reply_size(reply) },
			   MSG_DONTWAIT);
}

/*
 * The kernel removes a set-user-ID program's counters part way through exec, and they read as
 * zeros. Any other program takes a page fault at once, so an extra page-fault counter tells the two
 * apart.
 */
static int add_exec_check(struct count_session *session, const struct counter_places *places)
{
	struct error *error = &session->reply.error;
	struct pmu_event faults;

	return pmu_resolve_counter(session->host, "page-faults:u", &faults, error)
		       ?: counter_set_add(session->counters, session->reply.entry_count, &faults,
					  false, places, error);
}

static int open_counters(void *context, const GArray *threads)
{
	struct count_session *session = context;
	const struct counter_places places = { threads, session->cgroup, session->request.on_exec,
					       session->counting->cpus };
	struct counting_reply *reply = &session->reply;
	struct count_plan *plan = &session->plan;
	size_t needed = places.on_exec;
	int result;

	g_array_set_size(session->counters, 0);
	for (unsigned int i = 0; i < reply->entry_count; i++)
		needed += plan->events[i].variant_count;
	needed *= threads ? threads->len : (guint)get_nprocs();
	result = count_quota_resize(&session->counting->quota, &session->share, needed,
				    &reply->error);
	for (unsigned int i = 0; !result && i < reply->entry_count; i++) {
		result = counter_set_add(session->counters, i, &plan->events[i],
					 i && i < plan->group_size, &places, &reply->error);
		if (result && plan->optional && plan->events[i].kind == PMU_COUNTER) {
			count_plan_leave_out(&reply->entries[i], &reply->error);
			plan->events[i].variant_count = 0;
			result = 0;
		}
	}
	if (!result && places.on_exec)
		result = add_exec_check(session, &places);
	/* The request was valid, so the kernel's EINVAL is not the caller's error. */
	return result == -EINVAL ? -EOPNOTSUPP : result;
}

static int open_on_process(struct count_session *session)
{
	struct counting_reply *reply = &session->reply;
	struct count_target *target = &session->target;
	int result = count_target_open(target, session->counting->proc, &session->share.caller,
				       session->request.pid, open_counters, session, &reply->error);

	reply->pid = target->named;
	reply->may_miss_threads = target->may_miss_threads;
	reply->had_children = !result && session->request.pid && count_target_has_children(target);
	return result;
}

/*
 * The kernel gives the same ENOENT for a cgroup with no perf_event controller as for an unknown
 * event, so a known event is tried first.
 */
static int open_on_all(struct count_session *session)
{
	const char *only_cgroup = session->counting->only_cgroup;
	struct counter_places places = { .cpus = session->counting->cpus };
	struct error *error = &session->reply.error;
	g_autoptr(GArray) trial = counter_set_create();
	struct pmu_event known;

	if (only_cgroup && (session->cgroup = sampling_open_cgroup(only_cgroup, error)) < 0)
		return session->cgroup;
	places.cgroup = session->cgroup;
	if (only_cgroup && !pmu_resolve_counter(session->host, "major-faults", &known, error) &&
	    counter_set_add(trial, 0, &known, false, &places, error) == -ENOENT)
		return error_set(
			error, EOPNOTSUPP,
			"the daemon's only-cgroup has no perf_event controller (it is on "
			"cgroup v1, or no v2 controller is enabled yet); give a command or --pid");
	return open_counters(session, NULL);
}

static int start(struct count_session *session)
{
	const struct counting_request *request = &session->request;
	struct counting_reply *reply = &session->reply;
	int result = count_plan_make(
		&session->plan, session->host, request,
		count_rights_of(&session->share.caller, session->counting->proc), reply);

	if (result)
		return result;
	if (request->all && !session->share.caller.trusted)
		return error_set(&reply->error, EPERM,
				 "only root and the group cachemon may count every process; give a "
				 "command or --pid");
	result = request->all ? open_on_all(session) : open_on_process(session);
	session->started = clock_monotonic();
	if (!result && !request->on_exec)
		counter_set_enable(session->counters, true);
	return result;
}

static void analyse(struct count_session *session)
{
	struct counting_topdown *topdown = &session->reply.topdown;
	double counts[TOPDOWN_MAX_EVENTS];

	for (unsigned int i = 0; i < session->reply.entry_count; i++) {
		const struct counter_reading *total = &session->reply.entries[i].total;

		counts[i] = total->running && !session->reply.never_started
				    ? (double)reading_scaled(total)
				    : NAN;
	}
	topdown_compute(&session->plan.topdown, counts, &topdown->result);
	g_strlcpy(topdown->event_to_sample,
		  topdown_event_to_sample(session->host, topdown_bottleneck(&topdown->result)),
		  sizeof(topdown->event_to_sample));
}

static void test_silent_events(struct count_session *session)
{
	for (unsigned int i = 0; i < session->reply.entry_count; i++) {
		struct counting_entry *entry = &session->reply.entries[i];

		if (session->liveness_tested[i] ||
		    reading_state(&entry->event, &entry->total, &entry->total, false) !=
			    READING_DEAD)
			continue;
		session->liveness_tested[i] = true;
		entry->known_to_count = liveness_test(&session->plan.events[i]) == LIVENESS_ALIVE;
	}
}

static int send_counts(struct count_session *session)
{
	struct counter_reading readings[COUNTING_MAX_EVENTS + 1] = { 0 };
	struct pollfd ended = { session->target.pidfd, POLLIN, 0 };
	struct counting_reply *reply = &session->reply;
	int64_t elapsed;

	reply->ended = poll(&ended, 1, 0) > 0;
	counter_set_read(session->counters, readings, reply->entry_count + 1);
	reply->never_started = session->request.on_exec && !readings[reply->entry_count].value;
	elapsed = clock_monotonic() - session->started;
	reply->recent_elapsed = elapsed - reply->elapsed;
	reply->elapsed = elapsed;
	for (unsigned int i = 0; i < reply->entry_count; i++) {
		struct counting_entry *entry = &reply->entries[i];

		entry->recent = (struct counter_reading){
			.value = readings[i].value - entry->total.value,
			.enabled = readings[i].enabled - entry->total.enabled,
			.running = readings[i].running - entry->total.running,
		};
		entry->total = readings[i];
	}
	if (session->request.job == COUNTING_TOPDOWN)
		analyse(session);
	else
		test_silent_events(session);
	return count_session_reply(session, 0);
}

/* Waits until the duration ends or the process exits. False if the session was ended first. */
static bool count_for(const struct count_session *session, int64_t duration)
{
	const struct timespec wait = { duration / NS_PER_S, duration % NS_PER_S };
	struct pollfd waits[] = {
		{ session->counting->stop, POLLIN, 0 },
		{ session->channel, POLLIN, 0 },
		{ session->target.pidfd, POLLIN, 0 },
	};

	return ppoll(waits, G_N_ELEMENTS(waits), &wait, NULL) >= 0 && !waits[0].revents &&
	       !waits[1].revents;
}

static bool asked_to_read(const struct count_session *session)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);
	struct pollfd waits[] = {
		{ session->counting->stop, POLLIN, 0 },
		{ session->channel, POLLIN, 0 },
	};

	if (poll(waits, G_N_ELEMENTS(waits), -1) < 0 || waits[0].revents ||
	    packet_receive(session->channel, packet, MSG_DONTWAIT))
		return false;
	packet_close_fds(packet);
	return packet->type == COUNTING_READ;
}

void count_session_run(struct count_session *session)
{
	AUTO(pmu_host) *host = pmu_host_create("/");
	const struct counting_request *request = &session->request;
	bool survey = request->job == COUNTING_SURVEY;
	int result;

	session->host = host;
	session->reply.job = request->job;
	result = survey ? count_plan_survey(host, request, &session->reply) : start(session);
	if (result || !request->duration)
		result = count_session_reply(session, result) ?: result;
	else
		result = count_for(session, request->duration) ? send_counts(session) : -EPIPE;
	while (!result && !survey && asked_to_read(session))
		result = send_counts(session);
}
