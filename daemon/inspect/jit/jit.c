/* Follows a JIT's file as it grows, and bounds the time at which each new part was written. */
#include <string.h>
#include <sys/stat.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "inspect/jit/jitdump.h"
#include "inspect/job/job.h"
#include "inspect/symbols/demangle.h"
#include "tables/jit_table.h"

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
	GByteArray *reply;
	/* What is being read was written from `at.read_until` to this time. */
	int64_t written_by;
	int file;
	struct stat seen;
	bool timed; /* a jitdump's records are on the monotonic clock */
	bool mid_line; /* the position is within a line that is being passed over */
	uint8_t tail[64]; /* the bytes before the position, to detect a rewrite */
	size_t tail_size;
	uint8_t chunk[CHUNK_SIZE];
};

static int send_reply(struct follower *follower, bool caught_up)
{
	GByteArray *reply = follower->reply;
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

static struct jit_change change_of(const struct follower *follower, enum jit_change_kind kind)
{
	return (struct jit_change){ kind, follower->at.read_until, .latest = follower->written_by };
}

static void start_again(struct follower *follower, uint64_t position)
{
	struct jit_change reset = change_of(follower, JIT_RESET);

	jit_reply_add(follower->reply, &reset);
	follower->at.position = position;
	follower->mid_line = position > 0;
}

static void add_change(struct follower *follower, struct jit_change change)
{
	g_autofree char *demangled = change.name ? demangle(change.name, false) : NULL;

	if (demangled)
		change.name = demangled;
	if (change.address + change.size > change.address)
		jit_reply_add(follower->reply, &change);
}

static bool read_hex(char **text, uint64_t *value)
{
	char *end;

	if (!g_ascii_isxdigit(**text))
		return false;
	*value = g_ascii_strtoull(*text, &end, 16);
	*text = end + strspn(end, " \t");
	return *text > end;
}

/* START SIZE NAME. Any other line is passed over. */
static void read_map_line(struct follower *follower, const uint8_t *start, const uint8_t *end)
{
	g_autofree char *line = g_strndup((const char *)start, end - start);
	struct jit_change change = change_of(follower, JIT_LOAD);
	char *at = g_strstrip(line);

	if (read_hex(&at, &change.address) && read_hex(&at, &change.size)) {
		change.name = at;
		add_change(follower, change);
	}
}

static int64_t read_dump_header(struct follower *follower, struct wire bytes)
{
	struct jitdump_header header;

	if (!wire_copy(&bytes, &header, sizeof(header)))
		return 0;
	if (header.magic != JITDUMP_MAGIC || header.size < sizeof(header))
		return -EINVAL;
	follower->timed = !(header.flags & JITDUMP_ARCH_TIMESTAMP);
	return header.size;
}

static void take_time(const struct jit_clock *clock, uint64_t time, struct jit_change *change)
{
	/* Some JITs leave the time out, or take it from the wall clock. */
	if (clock->unknown || !time || time > (uint64_t)(clock_monotonic() + clock->lead))
		return;
	/* The time may be from before the daemon's clock started. */
	change->earliest = change->latest = MAX((int64_t)time - clock->lead, 0);
}

static int64_t read_dump_record(struct follower *follower, struct wire bytes)
{
	struct jit_change change = change_of(follower, JIT_LOAD);
	g_autofree char *name = NULL;
	struct jitdump_record record;
	struct jitdump_load load;
	struct jitdump_move move;

	if (!wire_copy(&bytes, &record, sizeof(record)))
		return 0;
	if (record.size < sizeof(record))
		return -EINVAL;
	bytes.left = MIN(bytes.left, record.size - sizeof(record));
	if (bytes.left < MIN(record.size - sizeof(record), sizeof(load) + JIT_MAX_NAME))
		return 0;
	if (follower->timed)
		take_time(&follower->at.clock, record.time, &change);
	if (record.kind == JITDUMP_LOAD && wire_copy(&bytes, &load, sizeof(load))) {
		change.address = load.address;
		change.size = load.size;
		change.name = name =
			g_strndup((const char *)bytes.at, MIN(bytes.left, JIT_MAX_NAME));
		add_change(follower, change);
	} else if (record.kind == JITDUMP_MOVE && wire_copy(&bytes, &move, sizeof(move))) {
		change.kind = JIT_MOVE;
		change.old_address = move.old_address;
		change.address = move.address;
		change.size = move.size;
		add_change(follower, change);
	}
	return record.size;
}

/*
 * Reads the one line, header or record at the start of `bytes`. Returns its size in the file, which
 * may be more than `bytes` holds; 0 if more is needed, or a negative errno if it is corrupt.
 */
static int64_t read_item(struct follower *follower, struct wire bytes)
{
	const uint8_t *end;

	if (follower->at.format == JIT_DUMP)
		return follower->at.position ? read_dump_record(follower, bytes)
					     : read_dump_header(follower, bytes);
	end = memchr(bytes.at, '\n', bytes.left);
	if (!follower->mid_line && end)
		read_map_line(follower, bytes.at, end);
	else if (!follower->mid_line && bytes.left < CHUNK_SIZE)
		return 0;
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
		guint before = follower->reply->len;
		int64_t size = read_item(follower, bytes);

		if (size < 0)
			return error_set(&follower->job->error, EINVAL,
					 "it is not a jitdump file, or is corrupt");
		if (!size || follower->at.position + size > (uint64_t)follower->seen.st_size) {
			g_byte_array_set_size(follower->reply, before);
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

	follower->written_by = written_by(follower);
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
	follower->reply = reply;
	if (follower->at.format == JIT_DUMP)
		read_dump_header(follower, read_at(follower, 0, 64));
	remember_tail(follower);
	result = check_file(follower, true);
	while (result == 0 && !exited) {
		exited = job_wait(job, process, POLL_MS);
		result = check_file(follower, exited);
	}
	return result;
}
