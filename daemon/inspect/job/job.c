#include "inspect/job/job.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "inspect/job/job_memory.h"
#include "ipc/envelope.h"
#include "ipc/inspection.h"

/* The inspector times other jobs. One that streams times itself, leaving out its waits. */
static void set_working(const struct job *job, bool working)
{
	if (job->kind->streams)
		alarm(working ? job->kind->seconds : 0);
}

static int receive(struct job *job, int flags)
{
	int result;

	packet_close_fds(job->request);
	set_working(job, false);
	result = packet_receive(job->conversation, job->request, flags);
	set_working(job, true);
	if (result < 0)
		return error_set(&job->error, -result, "no request came: %s", strerror(-result));
	job->arguments = wire_over(job->request->data, job->request->size);
	return 0;
}

int job_receive(struct job *job)
{
	return receive(job, 0);
}

bool job_wait(struct job *job, int fd, int milliseconds)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	int ready;

	set_working(job, false);
	ready = poll(&readable, 1, milliseconds);
	set_working(job, true);
	return ready > 0;
}

void job_send_failure(int conversation, const char *reason, int flags)
{
	struct packet_out out = { .type = INSPECT_FAILED, .data = reason, .size = strlen(reason) };

	packet_send(conversation, &out, flags);
}

void job_run(const struct job_kind *kind, int conversation)
{
	g_autofree struct packet *request = g_new(struct packet, 1);
	struct job job = { .kind = kind, .conversation = conversation, .request = request };
	int result;

	for (int i = 0; i < PACKET_MAX_FDS; i++)
		request->fds[i] = -1;
	/* The request stays queued, in case the job must give way and start again. */
	result = receive(&job, kind->streams ? 0 : MSG_PEEK);
	if (result == 0)
		result = kind->run(&job);
	if (result < 0)
		job_send_failure(conversation,
				 job.error.text[0] ? job.error.text : strerror(-result), 0);
	packet_close_fds(request);
}

int job_read_arguments(struct job *job, void *out, size_t size)
{
	if (!wire_copy(&job->arguments, out, size))
		return error_set(&job->error, EBADMSG, "the job's arguments are cut short");
	return 0;
}

int job_open(struct job *job, unsigned int index)
{
	int file;

	if (index >= PACKET_MAX_FDS || job->request->fds[index] < 0)
		return error_set(&job->error, ENOENT, "the job came without its file");
	file = envelope_open(job->request->fds[index]);
	if (file < 0)
		return error_set(&job->error, -file, "cannot open its envelope: %s",
				 strerror(-file));
	return file;
}

int job_check_stamp(struct job *job, int file, const struct file_stamp *stamp)
{
	struct stat status;

	if (!stamp->size)
		return 0;
	if (fstat(file, &status))
		return error_from_errno(&job->error, "cannot read it");
	if (status.st_size != stamp->size ||
	    (uint64_t)status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec !=
		    (uint64_t)stamp->modified)
		return error_set(&job->error, ESTALE, "it was rewritten before it could be read");
	return 0;
}

int job_reply(struct job *job, const void *data, size_t size)
{
	struct packet_out out = { .type = INSPECT_PART, .data = data, .size = PACKET_MAX_SIZE };
	int result = 0;

	if (size > INSPECT_MAX_REPLY)
		return error_set(&job->error, EFBIG, "its tables are larger than %d MiB",
				 INSPECT_MAX_REPLY >> 20);
	job_memory_note_reply();
	/* Time spent waiting for the server to read does not count against the job. */
	set_working(job, false);
	for (; size > PACKET_MAX_SIZE && result == 0; size -= PACKET_MAX_SIZE) {
		result = packet_send(job->conversation, &out, 0);
		out.data = (const uint8_t *)out.data + PACKET_MAX_SIZE;
	}
	out.type = INSPECT_DONE;
	out.size = size;
	if (result == 0)
		result = packet_send(job->conversation, &out, 0);
	set_working(job, true);
	return result;
}
