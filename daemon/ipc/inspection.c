#include "ipc/inspection.h"

#include <poll.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "ipc/loop.h"

/* The event loop's limits. Streams count towards neither. */
#define MAX_RUNNING 32
#define MAX_FRESH 4
/* A job is fresh for this long. Then the next may start, so a slow file delays no other. */
#define FRESH_MS 200
#define DEADLINE_MS 120000

#define TOO_SLOW "reading it took too long"

static int start(int inspector, const struct packet_out *job, uint8_t is_for_naming)
{
	int ends[2];
	int result = packet_socketpair(ends);

	if (result < 0)
		return result;
	/* The job is queued in the new socket, so only the sandboxed child receives its files. */
	result = packet_send(ends[0], job, MSG_DONTWAIT);
	if (result == 0)
		result = packet_send(inspector,
				     &(struct packet_out){ 0, &is_for_naming, 1, &ends[1], 1 },
				     MSG_DONTWAIT);
	close(ends[1]);
	if (result < 0) {
		close(ends[0]);
		return result;
	}
	return ends[0];
}

int inspection_start(int inspector, const struct packet_out *job)
{
	return start(inspector, job, false);
}

int inspection_read(int conversation, GByteArray *reply, struct error *error)
{
	g_autofree struct packet *packet = g_new(struct packet, 1);

	do {
		int result = packet_receive(conversation, packet, MSG_DONTWAIT);

		if (result == -EAGAIN)
			return result;
		if (result < 0)
			return error_set(error, EPIPE,
					 "it is corrupt, or too large or slow to read");
		packet_close_fds(packet);
		if (packet->type != INSPECT_PART && packet->type != INSPECT_DONE)
			return error_set(error, EINVAL, "%.*s", (int)packet->size, packet->data);
		if (reply->len + packet->size > INSPECT_MAX_REPLY)
			return error_set(error, EFBIG, "its tables are larger than %d MiB",
					 INSPECT_MAX_REPLY >> 20);
		g_byte_array_append(reply, packet->data, packet->size);
	} while (packet->type == INSPECT_PART && packet->size);
	return packet->type == INSPECT_DONE ? 0 : -EAGAIN;
}

int inspection_wait(int conversation, int64_t deadline, int abandon, GByteArray *reply,
		    struct error *error)
{
	int result = -EAGAIN;

	while (result == -EAGAIN) {
		struct pollfd waits[] = { { conversation, POLLIN, 0 }, { abandon, POLLIN, 0 } };
		int64_t left = deadline - clock_monotonic();

		if (left <= 0)
			return error_set(error, ETIMEDOUT,
					 TOO_SLOW ", or it waited behind other large files");
		poll(waits, G_N_ELEMENTS(waits), left / NS_PER_MS + 1);
		if (waits[1].revents)
			return error_set(error, ECANCELED, "reading it was abandoned");
		result = inspection_read(conversation, reply, error);
	}
	return result;
}

int inspection_run(int inspector, const struct packet_out *job, int64_t deadline, GByteArray *reply,
		   struct error *error)
{
	AUTO_FD int conversation = inspection_start(inspector, job);

	if (conversation < 0)
		return error_set(error, -conversation, "cannot start the inspector: %s",
				 strerror(-conversation));
	return inspection_wait(conversation, deadline, -1, reply, error);
}

struct jobs {
	struct event_base *base;
	int inspector;
	GQueue waiting;
	unsigned int fresh;
	unsigned int running;
};

struct running_job {
	struct jobs *jobs;
	struct held_packet *request; /* until it starts */
	job_callback *callback;
	void *context;
	bool streams;
	bool fresh;
	int conversation;
	struct loop_event *readable;
	struct loop_event *timer;
	GByteArray *reply;
};

static void start_waiting(struct jobs *jobs);

static void set_timer(struct running_job *job, long ms)
{
	event_add(job->timer, &(struct timeval){ ms / 1000, ms % 1000 * 1000 });
}

static void destroy(struct running_job *job)
{
	struct jobs *jobs = job->jobs;

	if (job->request) {
		g_queue_remove(&jobs->waiting, job);
		held_packet_destroy(job->request);
	} else {
		jobs->running -= !job->streams;
		jobs->fresh -= job->fresh;
	}
	if (job->readable)
		event_free(job->readable);
	event_free(job->timer);
	fd_close(&job->conversation);
	g_byte_array_unref(job->reply);
	g_free(job);
	start_waiting(jobs);
}

static void end(struct running_job *job, GByteArray *reply, const char *failure)
{
	job_callback *callback = job->callback;
	void *context = job->context;

	destroy(job);
	callback(context, reply, failure);
}

static void on_readable(int conversation, short what G_GNUC_UNUSED, void *argument)
{
	struct running_job *job = argument;
	g_autoptr(GByteArray) reply = NULL;
	struct error error;
	int result = inspection_read(conversation, job->reply, &error);

	if (result == -EAGAIN)
		return;
	reply = job->reply;
	job->reply = g_byte_array_new();
	if (result < 0)
		end(job, NULL, error.text);
	else if (job->streams)
		job->callback(job->context, reply, NULL);
	else
		end(job, reply, NULL);
}

static void on_timer(int unused G_GNUC_UNUSED, short what G_GNUC_UNUSED, void *argument)
{
	struct running_job *job = argument;

	if (job->conversation < 0) {
		end(job, NULL, "the inspector could not be started");
	} else if (job->fresh) {
		job->fresh = false;
		job->jobs->fresh--;
		set_timer(job, DEADLINE_MS);
		start_waiting(job->jobs);
	} else {
		end(job, NULL, TOO_SLOW);
	}
}

static void launch(struct running_job *job, const struct packet_out *request)
{
	struct jobs *jobs = job->jobs;

	job->conversation = start(jobs->inspector, request, true);
	job->fresh = !job->streams;
	jobs->fresh += job->fresh;
	jobs->running += !job->streams;
	if (job->conversation < 0) {
		set_timer(job, 0);
		return;
	}
	job->readable =
		event_new(jobs->base, job->conversation, EV_READ | EV_PERSIST, on_readable, job);
	event_add(job->readable, NULL);
	if (job->fresh)
		set_timer(job, FRESH_MS);
}

static void start_waiting(struct jobs *jobs)
{
	while (jobs->waiting.length && jobs->fresh < MAX_FRESH && jobs->running < MAX_RUNNING) {
		struct running_job *job = g_queue_pop_head(&jobs->waiting);
		struct packet_out request = held_packet_view(job->request);

		launch(job, &request);
		g_clear_pointer(&job->request, held_packet_destroy);
	}
}

static struct running_job *create(struct jobs *jobs, job_callback *callback, void *context)
{
	struct running_job *job = g_new(struct running_job, 1);

	*job = (struct running_job){ .jobs = jobs,
				     .callback = callback,
				     .context = context,
				     .conversation = -1,
				     .timer = event_new(jobs->base, -1, 0, on_timer, job),
				     .reply = g_byte_array_new() };
	return job;
}

struct jobs *jobs_create(struct event_base *base, int inspector)
{
	struct jobs *jobs = g_new0(struct jobs, 1);

	jobs->base = base;
	jobs->inspector = inspector;
	return jobs;
}

void jobs_destroy(struct jobs *jobs)
{
	g_free(jobs);
}

unsigned int jobs_backlog(const struct jobs *jobs)
{
	return jobs->waiting.length + jobs->running;
}

struct running_job *jobs_start(struct jobs *jobs, const struct packet_out *request,
			       job_callback *done, void *context)
{
	struct running_job *job = create(jobs, done, context);

	job->request = held_packet_create(request);
	g_queue_push_tail(&jobs->waiting, job);
	start_waiting(jobs);
	return job;
}

struct running_job *jobs_stream(struct jobs *jobs, const struct packet_out *request,
				job_callback *take, void *context)
{
	struct running_job *job = create(jobs, take, context);

	job->streams = true;
	launch(job, request);
	return job;
}

int jobs_send(struct running_job *job, const struct packet_out *packet)
{
	return packet_send(job->conversation, packet, MSG_DONTWAIT);
}

void jobs_cancel(struct running_job **job)
{
	if (*job)
		destroy(g_steal_pointer(job));
}
