#include "count/record_session.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "count/count_rights.h"
#include "perf/event_probe.h"
#include "perf/tuning.h"
#include "pmu/pmu.h"
#include "sampler/sampling.h"

struct recorded_thread {
	int event; /* enum recorded_event */
	int fd;
	int link;
};

struct session {
	struct count_context *context;
	const struct recording_request *request;
	struct count_claim *claim;
	struct count_target target;
	struct pmu_event events[RECORDED_EVENTS];
	unsigned int event_count;
	GArray *threads;
	struct recording_news news;
};

bool record_request_is_valid(const struct recording_request *request)
{
	return request->pid > 0 && request->rate > 0 && request->rate <= RECORDING_MAX_RATE &&
	       request->duration > 0 && request->duration <= RECORDING_MAX_DURATION &&
	       request->branch_stack <= 1 && memchr(request->event, 0, sizeof(request->event));
}

static void tell(int channel, const struct recording_news *news)
{
	packet_send(channel, &(struct packet_out){ .data = news, .size = sizeof(*news) },
		    MSG_DONTWAIT);
}

void record_session_refuse(int channel, int failure, const struct error *error)
{
	tell(channel, &(struct recording_news){
			      .stage = RECORDING_FAILED, .failure = -failure, .error = *error });
}

static int choose_named_event(struct session *session, const struct pmu_host *host)
{
	struct count_rights rights =
		count_rights_of(&session->claim->caller, session->context->proc);
	struct pmu_event *chosen = &session->events[RECORDED_CHOSEN];
	struct error *error = &session->news.error;
	int result = event_probe_resolve(&REAL_PROBER(host), session->request->event, PMU_TO_SAMPLE,
					 chosen, error);

	result = result ?: count_rights_apply(rights, chosen, error);
	if (result < 0)
		return result;
	return chosen->kind == PMU_COUNTER ? event_probe(chosen, event_probe_open, error) : 0;
}

static int choose_events(struct session *session)
{
	AUTO(pmu_host) *host = pmu_host_create("/");
	const struct recording_request *request = session->request;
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
	    chosen->fixed_period < chosen->min_period && !session->claim->caller.sees_all)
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

static struct perf_event_attr attributes(const struct session *session, int index,
					 const struct pmu_variant *variant)
{
	const struct recording_request *request = session->request;
	const struct pmu_event *event = &session->events[index];
	struct perf_event_attr attr = variant->attr;

	attr.inherit = 1;
	attr.disabled = 1;
	attr.enable_on_exec = request->on_exec;
	attr.wakeup_events = 1;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	/* Only the kernel can retune the copies that new threads inherit. */
	attr.freq = !event->fixed_period && index == RECORDED_CHOSEN;
	if (attr.freq)
		attr.sample_freq = request->rate;
	else
		attr.sample_period =
			event->fixed_period
				?: tuning_timer_period(request->rate, g_random_double());
	if (request->branch_stack && index == RECORDED_CHOSEN) {
		attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					  PERF_SAMPLE_BRANCH_NO_CYCLES |
					  PERF_SAMPLE_BRANCH_NO_FLAGS;
	}
	return attr;
}

static int open_on_thread(struct session *session, int index, const struct pmu_variant *variant,
			  pid_t tid)
{
	struct perf_event_attr attr = attributes(session, index, variant);
	struct recorded_thread thread = {
		index, syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC), -1
	};
	struct error *error = &session->news.error;

	if (thread.fd < 0 && errno == ESRCH)
		return 0;
	if (thread.fd < 0 && attr.branch_sample_type && (errno == EOPNOTSUPP || errno == EINVAL))
		return error_set(error, EOPNOTSUPP,
				 "this CPU keeps no call stack in its branch records: leave out "
				 "--call-graph lbr");
	if (thread.fd < 0 && variant->ibs_filter && errno == EINVAL)
		return error_set(
			error, EOPNOTSUPP,
			"the kernel refuses %s: IBS follows threads only after Linux 6.1, and at "
			"a --rate within kernel.perf_event_max_sample_rate; on 6.1 add it to the "
			"daemon's --events",
			session->events[index].event.name);
	if (thread.fd < 0 && attr.freq && errno == EINVAL)
		return error_set(error, EINVAL,
				 "the kernel refuses %s at this rate: lower --rate, or see "
				 "kernel.perf_event_max_sample_rate",
				 session->events[index].event.name);
	if (thread.fd < 0)
		return pmu_explain_refusal(session->events[index].event.name, errno, error);
	thread.link = sampling_attach_recording(session->context->sampling, thread.fd,
						RECORDING_COOKIE(session->request->id, index,
								 attr.branch_sample_type != 0,
								 variant->ibs_filter));
	g_array_append_val(session->threads, thread);
	return thread.link < 0 ? error_from_errno(error, "cannot attach BPF") : 0;
}

static int sampled_events(void *context, const GArray *tids)
{
	struct session *session = context;
	unsigned int variants = 0;
	int result;

	g_array_set_size(session->threads, 0);
	for (unsigned int i = 0; i < session->event_count; i++)
		variants += session->events[i].variant_count;
	result = count_quota_resize(&session->context->quota, session->claim,
				    (size_t)2 * variants * tids->len, &session->news.error);
	for (guint at = 0; at < tids->len; at++)
		for (unsigned int i = 0; i < session->event_count; i++)
			for (unsigned int v = 0;
			     v < session->events[i].variant_count && result == 0; v++)
				result = open_on_thread(session, i, &session->events[i].variants[v],
							g_array_index(tids, pid_t, at));
	return result;
}

static void tell_threads(const struct session *session, unsigned long request)
{
	for (guint i = 0; i < session->threads->len; i++)
		ioctl(g_array_index(session->threads, struct recorded_thread, i).fd, request, 0);
}

static enum recording_stage await_end(const struct session *session, int channel)
{
	struct pollfd waits[] = { { session->target.pidfd, POLLIN, 0 },
				  { channel, POLLIN, 0 },
				  { session->context->stop, POLLIN, 0 } };

	if (!poll(waits, G_N_ELEMENTS(waits),
		  (session->request->duration + NS_PER_MS - 1) / NS_PER_MS))
		return RECORDING_TIME_IS_UP;
	return waits[0].revents ? RECORDING_TARGET_EXITED : RECORDING_STOPPED;
}

static struct counter_reading reading_of(const struct session *session, int event)
{
	struct counter_reading sum = { 0 }, one;

	for (guint i = 0; i < session->threads->len; i++) {
		const struct recorded_thread *thread =
			&g_array_index(session->threads, struct recorded_thread, i);

		if (thread->event == event && read(thread->fd, &one, sizeof(one)) == sizeof(one)) {
			sum.value += one.value;
			sum.enabled += one.enabled;
			sum.running += one.running;
		}
	}
	/* On a hybrid CPU each variant is enabled all the time, and runs for its own part of it. */
	sum.enabled /= MAX(session->events[event].variant_count, 1);
	return sum;
}

static double scale_of(const struct session *session, int event)
{
	struct counter_reading reading = reading_of(session, event);

	return reading.running ? 1 / reading_coverage(&reading) : 1;
}

/* A recording of an event that was never watched would read as one where it never happened. */
static int check_it_counted(struct session *session)
{
	const struct pmu_event *chosen = &session->events[RECORDED_CHOSEN];
	struct counter_reading reading = reading_of(session, RECORDED_CHOSEN);
	enum reading_state state = reading_state(&chosen->event, &reading, &reading, false);

	if (state == READING_NOT_COUNTED)
		return error_set(&session->news.error, EBUSY,
				 "%s never got a counter, as events for whole CPUs go first: free "
				 "the daemon's with `cachectl pause 1m`, and record again",
				 chosen->event.name);
	if (state == READING_DEAD && liveness_test(chosen) != VITALITY_ALIVE)
		return error_set(&session->news.error, EOPNOTSUPP,
				 "%s is dead: it opened but never counted, so this CPU or its "
				 "hypervisor may lack it; give another --event",
				 chosen->event.name);
	return 0;
}

static void sample(struct session *session, int channel)
{
	const volatile __u64 *lost =
		sampling_recording_losses(session->context->sampling, session->request->id);
	struct recording_news *news = &session->news;

	for (int i = 0; i < RECORDED_EVENTS; i++)
		news->lost[i] = lost[i];
	news->stage = RECORDING_BEGAN;
	news->time = clock_wall();
	if (!session->request->on_exec)
		tell_threads(session, PERF_EVENT_IOC_ENABLE);
	tell(channel, news);

	news->stage = await_end(session, channel);
	tell_threads(session, PERF_EVENT_IOC_DISABLE);
	news->time = clock_wall();
	for (int i = 0; i < RECORDED_EVENTS; i++) {
		news->lost[i] = lost[i] - news->lost[i];
		news->scales[i] = scale_of(session, i);
	}
	news->failure = -check_it_counted(session);
	if (news->failure)
		news->stage = RECORDING_FAILED;
	tell(channel, news);
}

static void recorded_thread_clear(void *element)
{
	struct recorded_thread *thread = element;

	fd_close(&thread->link);
	fd_close(&thread->fd);
}

void record_session_run(struct count_context *context, const struct recording_request *request,
			struct count_claim *claim, int channel)
{
	g_autofree struct session *session = g_new0(struct session, 1);
	g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(struct recorded_thread));
	struct error *error = &session->news.error;
	int result;

	g_array_set_clear_func(threads, recorded_thread_clear);
	session->context = context;
	session->request = request;
	session->claim = claim;
	session->threads = threads;
	session->target = (struct count_target){ .pidfd = -1, .folder = -1 };
	if (sampling_can_record(context->sampling))
		result = choose_events(session);
	else
		result = error_set(error, EOPNOTSUPP, "%s", sampling_shortfall(context->sampling));
	result = result
			 ?: count_target_open(&session->target, context->proc, &claim->caller,
					      request->pid, error);
	result = result
			 ?: count_target_attach(&session->target, &claim->caller, sampled_events,
						session, error);
	session->news.may_miss_threads = session->target.may_miss_threads;
	if (result < 0)
		record_session_refuse(channel, result, error);
	else
		sample(session, channel);
	count_target_close(&session->target);
}
