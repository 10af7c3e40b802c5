#include "count/counting.h"

#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "common/pool.h"
#include "count/session.h"
#include "ipc/caller.h"
#include "ipc/messages.h"

#define MOST_COUNTERS 65536 /* each takes a kilobyte or two of the kernel's memory */

struct counting {
	struct count_context context;
	gid_t trusted_group;
	struct pool *pool;
};

struct task {
	bool records;
	union {
		struct counting_request request;
		struct recording_request recording;
	};
	struct count_share share;
	int channel;
};

static void run_task(void *data, void *context)
{
	g_autofree struct task *task = data;
	struct counting *counting = context;

	if (task->records)
		record_session_run(&counting->context, &task->recording, &task->share,
				   task->channel);
	else
		count_session_run(&counting->context, &task->request, &task->share, task->channel);
	count_quota_leave(&counting->context.quota, &task->share);
	close(task->channel);
}

int counting_create(struct counting **created, struct sampling *sampling, int proc,
		    const struct config *config, struct error *error)
{
	struct rlimit descriptors = { 0 };
	struct counting *counting;
	int stop;

	stop = eventfd(0, EFD_CLOEXEC);
	if (stop < 0)
		return error_from_errno(error, "cannot make an eventfd");
	*created = counting = g_new0(struct counting, 1);
	counting->context.sampling = sampling;
	counting->context.proc = proc;
	counting->context.only_cgroup = config->only_cgroup;
	counting->context.cpus = config->cpus;
	counting->context.stop = stop;
	getrlimit(RLIMIT_NOFILE, &descriptors);
	count_quota_init(&counting->context.quota, MIN(descriptors.rlim_cur / 2, MOST_COUNTERS));
	counting->trusted_group = caller_trusted_group();
	counting->pool = pool_create(COUNT_MAX_SESSIONS, run_task, counting);
	return 0;
}

void counting_destroy(struct counting *counting)
{
	eventfd_write(counting->context.stop, 1);
	pool_destroy(counting->pool);
	count_quota_clear(&counting->context.quota);
	fd_close(&counting->context.stop);
	g_free(counting);
}

bool counting_is_well_formed(const struct packet *message)
{
	const struct counting_request *request = (const void *)message->data;

	if (message->type == MESSAGE_RECORD)
		return message->size == sizeof(struct recording_request) &&
		       record_request_is_valid((const void *)message->data);
	return message->size == sizeof(*request) && request->job <= COUNTING_SURVEY &&
	       request->pid >= 0 && request->duration >= 0 &&
	       request->duration <= COUNTING_MAX_DURATION &&
	       !(request->duration && request->job == COUNTING_SURVEY) &&
	       memchr(request->cpu, 0, sizeof(request->cpu)) &&
	       memchr(request->events, 0, sizeof(request->events));
}

static int admit(struct counting *counting, int connection, struct count_share *share,
		 struct error *error)
{
	struct caller caller;

	if (caller_identify(connection, counting->trusted_group, &caller))
		return error_set(
			error, EIO,
			"the daemon cannot tell who is asking; see its limit on open files");
	g_array_unref(caller.groups);
	share->caller = (struct count_caller){ caller.pid, caller.uid, caller.trusted };
	return count_quota_enter(&counting->context.quota, share, error);
}

bool counting_serve(struct counting *counting, struct packet *message)
{
	g_autofree struct counting_reply *refusal = g_new0(struct counting_reply, 1);
	g_autofree struct task *task = g_new0(struct task, 1);
	int result;

	if (!counting_is_well_formed(message))
		return false;
	task->records = message->type == MESSAGE_RECORD;
	result = admit(counting, message->fds[1], &task->share, &refusal->error);
	if (result) {
		if (task->records)
			record_session_refuse(message->fds[0], result, &refusal->error);
		else
			count_session_reply(message->fds[0], refusal, result);
		return true;
	}
	memcpy(&task->request, message->data, message->size);
	task->channel = fd_steal(&message->fds[0]);
	pool_push(counting->pool, g_steal_pointer(&task));
	return true;
}
