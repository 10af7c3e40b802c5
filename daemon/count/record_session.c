#include "count/session.h"

#include <poll.h>
#include <sys/socket.h>

#include "perf/counter_set.h"
#include "perf/event_probe.h"
#include "perf/tuning.h"
#include "pmu/pmu.h"
#include "sampler/sampling.h"

void record_session_reply(struct count_session *session, int result)
{
	struct recording_news *news = &session->news;

	news->failure = -result;
	if (result)
		news->stage = RECORDING_FAILED;
	packet_send(session->channel, &(struct packet_out){ .data = news, .size = sizeof(*news) },
		    MSG_DONTWAIT);
}

static int choose_named_event(struct count_session *session, const struct pmu_host *host)
{
	struct count_rights rights =
		count_rights_of(&session->share.caller, session->counting->proc);
	struct pmu_event *chosen = &session->events[RECORDED_CHOSEN];
	struct error *error = &session->news.error;
	int result = event_probe_resolve(&REAL_PROBER(host), session->recording.event,
					 PMU_TO_SAMPLE, chosen, error);

	result = result ?: count_rights_apply(rights, chosen, error);
	if (result < 0)
		return result;
	return chosen->kind == PMU_COUNTER ? event_probe(chosen, event_probe_open, error) : 0;
}

static int choose_events(struct count_session *session)
{
	AUTO(pmu_host) *host = pmu_host_create("/");
	const struct recording_request *request = &session->recording;
	struct pmu_event *chosen = &session->events[RECORDED_CHOSEN];
	struct error *error = &session->news.error;
	int result = pmu_resolve(host, "cpu-clock", &session->events[RECORDED_CLOCK], error);

	session->event_count = *request->event ? RECORDED_EVENTS : 1;
	if (result == 0 && *request->event)
		result = choose_named_event(session, host);
	if (result < 0)
		return result;
	if (*request->event && chosen->kind != PMU_COUNTER && chosen->kind != PMU_SOFTWARE)
		return error_set(error, EINVAL,
				 "%s follows the recording's --rate: give it with no period",
				 chosen->event.name);
	if (chosen->kind == PMU_COUNTER && chosen->fixed_period &&
	    chosen->fixed_period < chosen->min_period && !session->share.caller.trusted)
		return error_set(error, EPERM,
				 "only root and the cachemon group may set a period under "
				 "%" G_GUINT64_FORMAT,
				 chosen->min_period);
	if (request->branch_stack && (!*request->event || chosen->kind != PMU_COUNTER))
		return error_set(error, EOPNOTSUPP,
				 "--call-graph lbr needs a hardware event on an Intel CPU; the "
				 "default unwinder needs neither");
	for (unsigned int i = 0; i < session->event_count; i++)
		session->news.events[i] = session->events[i].event;
	return 0;
}

static bool has_branch_stack(const struct count_session *session, unsigned int index)
{
	return session->recording.branch_stack && index == RECORDED_CHOSEN;
}

static void make_sampling(const struct count_session *session, unsigned int index,
			  struct perf_event_attr *attr)
{
	uint64_t fixed_period = session->events[index].fixed_period;
	unsigned int rate = session->recording.rate;

	attr->wakeup_events = 1;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	/* Only the kernel can retune the copies that new threads inherit. */
	attr->freq = !fixed_period && index == RECORDED_CHOSEN;
	if (attr->freq)
		attr->sample_freq = rate;
	else
		attr->sample_period = fixed_period ?: tuning_timer_period(rate, g_random_double());
	if (has_branch_stack(session, index)) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_NO_FLAGS;
	}
}

static int open_event(struct count_session *session, unsigned int index, const GArray *threads)
{
	const struct counter_places places = { threads, .on_exec = session->recording.on_exec };
	struct pmu_event event = session->events[index];
	struct error *error = &session->news.error;
	int result;

	for (unsigned int i = 0; i < event.variant_count; i++)
		make_sampling(session, index, &event.variants[i].attr);
	result = counter_set_add(session->counters, index, &event, false, &places, error);
	if (has_branch_stack(session, index) && (result == -EOPNOTSUPP || result == -EINVAL))
		return error_set(error, EOPNOTSUPP,
				 "this CPU keeps no call stack in its branch records: leave out "
				 "--call-graph lbr");
	if (event.variants[0].ibs_filter && result == -EINVAL)
		return error_set(
			error, EOPNOTSUPP,
			"the kernel refuses %s: IBS follows threads only after Linux 6.1, and at "
			"a --rate within kernel.perf_event_max_sample_rate; on 6.1 add it to the "
			"daemon's --events",
			event.event.name);
	if (event.variants[0].attr.freq && result == -EINVAL)
		return error_set(error, EINVAL,
				 "the kernel refuses %s at this rate: lower --rate, or see "
				 "kernel.perf_event_max_sample_rate",
				 event.event.name);
	return result;
}

static int attach_bpf(void *context, unsigned int index, int fd)
{
	const struct count_session *session = context;
	uint64_t cookie = RECORDING_COOKIE(
		session->recording.id, index, session->events[index].event.source == EVENT_HARDWARE,
		has_branch_stack(session, index), session->events[index].variants[0].ibs_filter);

	return sampling_attach(session->counting->sampling, true, fd, cookie);
}

static int open_events(void *context, const GArray *threads)
{
	struct count_session *session = context;
	struct error *error = &session->news.error;
	size_t descriptors = 0;
	int result;

	g_array_set_size(session->counters, 0);
	/* Each counter has a link to BPF too. */
	for (unsigned int i = 0; i < session->event_count; i++)
		descriptors += (size_t)2 * session->events[i].variant_count * threads->len;
	result = count_quota_resize(&session->counting->quota, &session->share, descriptors, error);
	for (unsigned int i = 0; result == 0 && i < session->event_count; i++)
		result = open_event(session, i, threads);
	return result ?: counter_set_attach(session->counters, attach_bpf, session, error);
}

static enum recording_stage await_end(const struct count_session *session)
{
	struct pollfd waits[] = { { session->target.pidfd, POLLIN, 0 },
				  { session->channel, POLLIN, 0 },
				  { session->counting->stop, POLLIN, 0 } };

	if (!poll(waits, G_N_ELEMENTS(waits),
		  (session->recording.duration + NS_PER_MS - 1) / NS_PER_MS))
		return RECORDING_TIME_IS_UP;
	return waits[0].revents ? RECORDING_TARGET_EXITED : RECORDING_STOPPED;
}

/* Without this, an event that could not be counted would look like one that never happened. */
static int check_it_counted(struct count_session *session, const struct counter_reading *reading)
{
	const struct pmu_event *chosen = &session->events[RECORDED_CHOSEN];
	enum reading_state state = reading_state(&chosen->event, reading, reading, false);

	if (state == READING_NOT_COUNTED)
		return error_set(&session->news.error, EBUSY,
				 "%s never got a counter, as events for whole CPUs go first: free "
				 "the daemon's with `cachectl pause 1m`, and record again",
				 chosen->event.name);
	if (state == READING_DEAD && liveness_test(chosen) != LIVENESS_ALIVE)
		return error_set(&session->news.error, EOPNOTSUPP,
				 "%s is dead: it opened but never counted, so this CPU or its "
				 "hypervisor may lack it; give another --event",
				 chosen->event.name);
	return 0;
}

static void sample(struct count_session *session)
{
	const volatile __u64 *lost =
		sampling_recording_losses(session->counting->sampling, session->recording.id);
	struct counter_reading readings[RECORDED_EVENTS] = { 0 };
	struct recording_news *news = &session->news;

	for (int i = 0; i < RECORDED_EVENTS; i++)
		news->lost[i] = lost[i];
	news->stage = RECORDING_BEGAN;
	news->time = clock_wall();
	if (!session->recording.on_exec)
		counter_set_enable(session->counters, true);
	record_session_reply(session, 0);

	news->stage = await_end(session);
	counter_set_enable(session->counters, false);
	news->time = clock_wall();
	counter_set_read(session->counters, readings, RECORDED_EVENTS);
	for (int i = 0; i < RECORDED_EVENTS; i++) {
		news->lost[i] = lost[i] - news->lost[i];
		news->scales[i] = readings[i].running ? 1 / reading_coverage(&readings[i]) : 1;
	}
	record_session_reply(session, check_it_counted(session, &readings[RECORDED_CHOSEN]));
}

void record_session_run(struct count_session *session)
{
	const struct sampling *sampling = session->counting->sampling;
	struct error *error = &session->news.error;
	int result = sampling->can_record
			     ? choose_events(session)
			     : error_set(error, EOPNOTSUPP, "%s", sampling->refused.text);

	if (result == 0)
		result = count_target_open(&session->target, session->counting->proc,
					   &session->share.caller, session->recording.pid,
					   open_events, session, error);
	session->news.may_miss_threads = session->target.may_miss_threads;
	if (result < 0)
		record_session_reply(session, result);
	else
		sample(session);
}
