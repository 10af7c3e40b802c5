/* Follows a JIT's file as it grows, and bounds the time at which each new part was written. */
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "inspect/jit/jit_formats.h"
#include "inspect/job/job.h"

#define POLL_MS 50
#define CHUNK_SIZE (256 << 10)
/* A pause after each full chunk limits the CPU time that a fast writer can cost. */
#define CHUNK_PAUSE_MS 5
/* Of a perf map with more than this unread, only the end is read. */
#define MAX_MAP_BACKLOG (32 << 20)
#define MAX_DUMP_BACKLOG (INT64_C(4) << 30)
/* A file's modification time lags the clock by up to one kernel timer tick. */
#define FILE_TIME_LAG (10 * NS_PER_MS)

struct follower {
	struct job *job;
	struct jit_job at;
	struct jit_output output;
	int file;
	struct stat seen;
	bool timed;
	bool mid_line; /* the position is within a line that is being passed over */
	uint8_t tail[64]; /* the bytes before the position, to detect a rewrite */
	size_t tail_size;
	uint8_t chunk[CHUNK_SIZE];
};

static int send_reply(struct follower *follower, bool caught_up)
{
	GByteArray *reply = follower->output.reply;
	int result;

	jit_reply_end(reply, &follower->at, caught_up);
	result = job_reply(follower->job, reply->data, reply->len);
	g_byte_array_set_size(reply, 0);
	return result;
}

static struct wire read_at(struct follower *follower, uint64_t position, size_t size)
{
	ssize_t got = pread(follower->file, follower->chunk, size, (off_t)position);

	return wire_over(follower->chunk, MAX(got, 0));
}

static void remember_tail(struct follower *follower)
{
	size_t size = MIN(follower->at.position, sizeof(follower->tail));
	struct wire tail = read_at(follower, follower->at.position - size, size);

	follower->tail_size = tail.left;
	memcpy(follower->tail, tail.at, tail.left);
}

static bool was_rewritten(struct follower *follower)
{
	struct wire tail =
		read_at(follower, follower->at.position - follower->tail_size, follower->tail_size);

	return (uint64_t)follower->seen.st_size < follower->at.position ||
	       tail.left != follower->tail_size || memcmp(tail.at, follower->tail, tail.left) != 0;
}

static void start_again(struct follower *follower, uint64_t position)
{
	struct jit_change reset = { JIT_RESET, .earliest = follower->output.earliest,
				    .latest = follower->output.latest };

	jit_reply_add(follower->output.reply, &reset);
	follower->at.position = position;
	follower->mid_line = position > 0;
}

static int64_t read_item(struct follower *follower, struct wire bytes)
{
	const uint8_t *end;

	if (follower->at.format == JIT_DUMP)
		return follower->at.position
			       ? jitdump_read_record(bytes, follower->timed, &follower->output)
			       : jitdump_read_header(bytes, &follower->timed);
	end = memchr(bytes.at, '\n', bytes.left);
	if (!follower->mid_line && (end || bytes.left < CHUNK_SIZE))
		return perf_map_read_line(bytes, &follower->output);
	follower->mid_line = !end;
	return end ? end - bytes.at + 1 : (int64_t)bytes.left;
}

/* Returns 1 if there is more to read. */
static int read_chunk(struct follower *follower)
{
	uint64_t start = follower->at.position;
	uint64_t unread = follower->seen.st_size - start;
	struct wire bytes = read_at(follower, start, MIN(unread, CHUNK_SIZE));

	while (wire_more(&bytes)) {
		guint before = follower->output.reply->len;
		int64_t size = read_item(follower, bytes);

		if (size < 0)
			return error_set(&follower->job->error, EINVAL,
					 "it is not a jitdump file, or is corrupt");
		if (!size || follower->at.position + size > (uint64_t)follower->seen.st_size) {
			g_byte_array_set_size(follower->output.reply, before);
			break;
		}
		follower->at.position += size;
		wire_bytes(&bytes, size);
	}
	return unread > CHUNK_SIZE && follower->at.position > start;
}

/* The time of the file's last write is a closer bound than now, if it is believable. */
static int64_t written_by(const struct follower *follower)
{
	const struct timespec *modified = &follower->seen.st_mtim;
	int64_t now = clock_monotonic(), wall = clock_wall();
	int64_t time;

	if (modified->tv_sec < 0 || modified->tv_sec > wall / NS_PER_S)
		return now;
	time = now - (wall - modified->tv_sec * NS_PER_S - modified->tv_nsec) + FILE_TIME_LAG;
	return time > follower->at.read_until ? MIN(time, now) : now;
}

static int read_changes(struct follower *follower)
{
	uint64_t size = follower->seen.st_size;
	int result;

	follower->output.earliest = follower->at.read_until;
	follower->output.latest = written_by(follower);
	if (was_rewritten(follower))
		start_again(follower, 0);
	if (follower->at.format == JIT_PERF_MAP && size - follower->at.position > MAX_MAP_BACKLOG)
		start_again(follower, size - MAX_MAP_BACKLOG);
	if (size - follower->at.position > MAX_DUMP_BACKLOG)
		return error_set(&follower->job->error, EFBIG, "it is larger than 4 GiB");
	while ((result = read_chunk(follower)) > 0) {
		result = send_reply(follower, false);
		if (result < 0)
			break;
		job_wait(follower->job, -1, CHUNK_PAUSE_MS);
	}
	remember_tail(follower);
	return result;
}

static int check_file(struct follower *follower, bool always_reply)
{
	struct stat before = follower->seen;
	int64_t now = clock_monotonic();
	bool changed;
	int result;

	if (fstat(follower->file, &follower->seen) || !S_ISREG(follower->seen.st_mode))
		return error_set(&follower->job->error, EINVAL, "it is not a regular file");
	changed = before.st_size != follower->seen.st_size ||
		  before.st_mtim.tv_sec != follower->seen.st_mtim.tv_sec ||
		  before.st_mtim.tv_nsec != follower->seen.st_mtim.tv_nsec;
	result = changed ? read_changes(follower) : 0;
	if (result < 0)
		return result;
	/* Keep `read_until`: a replacement file may have been written since the last check. */
	if (!follower->seen.st_nlink && !follower->at.unlinked) {
		follower->at.unlinked = true;
		return send_reply(follower, true);
	}
	follower->at.read_until = now;
	return changed || always_reply ? send_reply(follower, true) : 0;
}

int jit_follow_job(struct job *job)
{
	g_autofree struct follower *follower = g_new0(struct follower, 1);
	g_autoptr(GByteArray) reply = g_byte_array_new();
	int result = job_read_arguments(job, &follower->at, sizeof(follower->at));
	AUTO_FD int process = job_open(job, 1);
	AUTO_FD int file = result < 0 ? result : job_open(job, 0);
	bool exited = process < 0;

	if (file < 0)
		return file;
	follower->job = job;
	follower->file = file;
	follower->output.reply = reply;
	follower->output.clock = follower->at.clock;
	if (follower->at.format == JIT_DUMP)
		jitdump_read_header(read_at(follower, 0, 64), &follower->timed);
	remember_tail(follower);
	result = check_file(follower, true);
	while (result == 0 && !exited) {
		exited = job_wait(job, process, POLL_MS);
		result = check_file(follower, exited);
	}
	return result;
}
