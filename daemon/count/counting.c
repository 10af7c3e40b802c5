#include "count/counting.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "common/pool.h"
#include "count/session.h"
#include "ipc/messages.h"
#include "perf/counter_set.h"

#define MOST_COUNTERS 65536 /* each takes a kilobyte or two of the kernel's memory */

static void run_session(void *task, void *context)
{
	g_autofree struct count_session *session = task;
	struct count_context *counting = context;

	session->counters = counter_set_create();
	session->target.pidfd = session->target.folder = session->cgroup = -1;
	if (session->is_recording)
		record_session_run(session);
	else
		count_session_run(session);
	g_array_unref(session->counters);
	count_target_close(&session->target);
	fd_close(&session->cgroup);
	count_quota_leave(&counting->quota, &session->share);
	close(session->channel);
}

int counting_start(struct count_context *counting, struct sampling *sampling, int proc,
		   const struct config *config, struct error *error)
{
	int stop = eventfd(0, EFD_CLOEXEC);
	struct rlimit descriptors = { 0 };

	if (stop < 0)
		return error_from_errno(error, "cannot make an eventfd");
	getrlimit(RLIMIT_NOFILE, &descriptors);
	*counting = (struct count_context){
		.sampling = sampling,
		.proc = proc,
		.only_cgroup = config->only_cgroup,
		.cpus = config->cpus,
		.trusted_group = caller_trusted_group(),
		.stop = stop,
		.quota.lock = PTHREAD_MUTEX_INITIALIZER,
		.quota.counters = MIN(descriptors.rlim_cur / 2, MOST_COUNTERS),
		.pool = pool_create(COUNT_MAX_SESSIONS, run_session, counting),
	};
	return 0;
}

void counting_stop(struct count_context *counting)
{
	if (!counting->pool)
		return;
	eventfd_write(counting->stop, 1);
	pool_destroy(counting->pool);
	fd_close(&counting->stop);
}

static bool is_valid_recording(const struct recording_request *request)
{
	return request->pid > 0 && request->rate > 0 && request->rate <= RECORDING_MAX_RATE &&
	       request->duration > 0 && request->duration <= RECORDING_MAX_DURATION &&
	       request->branch_stack <= 1 && memchr(request->event, 0, sizeof(request->event));
}

bool counting_is_well_formed(const struct packet *message)
{
	const struct counting_request *request = (const void *)message->data;

	if (message->type == MESSAGE_RECORD)
		return message->size == sizeof(struct recording_request) &&
		       is_valid_recording((const void *)message->data);
	return message->size == sizeof(*request) && request->job <= COUNTING_SURVEY &&
	       request->pid >= 0 && request->duration >= 0 &&
	       request->duration <= COUNTING_MAX_DURATION &&
	       !(request->duration && request->job == COUNTING_SURVEY) &&
	       memchr(request->cpu, 0, sizeof(request->cpu)) &&
	       memchr(request->events, 0, sizeof(request->events));
}

static int admit(struct count_context *counting, int connection, struct count_share *share,
		 struct error *error)
{
	if (caller_identify(connection, counting->trusted_group, &share->caller))
		return error_set(
			error, EIO,
			"the daemon cannot tell who is asking; see its limit on open files");
	g_clear_pointer(&share->caller.groups, g_array_unref);
	return count_quota_enter(&counting->quota, share, error);
}

bool counting_serve(struct count_context *counting, struct packet *message)
{
	g_autofree struct count_session *session = g_new0(struct count_session, 1);
	bool is_recording = message->type == MESSAGE_RECORD;
	int result;

	if (!counting_is_well_formed(message))
		return false;
	session->counting = counting;
	session->is_recording = is_recording;
	session->channel = message->fds[0];
	memcpy(is_recording ? (void *)&session->recording : &session->request, message->data,
	       message->size);
	result = admit(counting, message->fds[1], &session->share,
		       is_recording ? &session->news.error : &session->reply.error);
	if (result == 0) {
		fd_steal(&message->fds[0]);
		pool_push(counting->pool, g_steal_pointer(&session));
	} else if (is_recording) {
		record_session_reply(session, result);
	} else {
		count_session_reply(session, result);
	}
	return true;
}
