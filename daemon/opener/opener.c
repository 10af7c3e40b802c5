#include "opener/opener.h"

#include <bpf/libbpf.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "common/pool.h"
#include "ipc/envelope.h"
#include "ipc/packet.h"
#include "model/process.h"
#include "opener/open_debug.h"
#include "opener/open_jit.h"
#include "opener/open_jvm.h"
#include "opener/open_mapped.h"
#include "opener/pod_links.h"

#define THREADS 64
#define MAX_BACKLOG 1024
#define MAX_REMEMBERED 4096
#define ROOT_KEPT (20 * NS_PER_S)
#define SWEEP_EVERY (4 * NS_PER_S)
/* The server's pings come sooner, so this adds no wake-up of its own. */
#define LONGEST_SLEEP_MS 10000

struct opener {
	int socket;
	int proc;
	struct pool *pool;
	uint64_t finished_at_last_ping;
	pthread_mutex_t lock; /* guards `files` */
	GHashTable *files; /* struct debug_search, by id */
	struct jit_processes jits;
	bool opens_jvms;
	struct jvm_searches jvms;
};

struct task {
	void (*run)(struct opener *opener, const struct task *task);
	union {
		struct file_record file;
		struct code_record code;
		struct find_debug_message debug;
		struct open_jit_message jit;
		struct compare_message compare;
	};
};

static void search_destroy(void *element)
{
	struct debug_search *search = element;

	fd_close(&search->root);
	g_free(search->path);
	g_free(search);
}

static void remember(struct opener *opener, void *id, struct debug_search *search)
{
	pthread_mutex_lock(&opener->lock);
	if (g_hash_table_size(opener->files) < MAX_REMEMBERED ||
	    g_hash_table_contains(opener->files, id))
		g_hash_table_insert(opener->files, id, search);
	else
		search_destroy(search);
	pthread_mutex_unlock(&opener->lock);
}

/* Sends each file in an envelope, and closes it. */
static void reply(struct opener *opener, uint32_t type, const void *data, size_t size, int *files,
		  size_t file_count)
{
	int envelopes[PACKET_MAX_FDS];
	struct packet_out out = { type, data, size, envelopes, 0 };

	for (size_t i = 0; i < file_count; i++) {
		int envelope = files[i] >= 0 ? envelope_seal(files[i]) : -1;

		if (envelope >= 0)
			envelopes[out.fd_count++] = envelope;
		fd_close(&files[i]);
	}
	packet_send(opener->socket, &out, 0);
	for (size_t i = 0; i < out.fd_count; i++)
		close(envelopes[i]);
}

static void reply_about_file(struct opener *opener, uint32_t type, const struct file_record *record,
			     const char *path, int file)
{
	struct file_message message = { .id = record->head.id,
					.content = record->content,
					.stamp = { record->size, record->modified },
					.failure = MAX(-file, 0) };

	g_strlcpy(message.path, path, sizeof(message.path));
	reply(opener, type, &message,
	      offsetof(struct file_message, path) + strlen(message.path) + 1, &file, 1);
}

static void open_file(struct opener *opener, const struct task *task)
{
	const struct file_record *record = &task->file;
	struct debug_search search = { clock_monotonic() + ROOT_KEPT, record->by,
				       .owner = record->owner };
	g_autofree char *path = NULL;
	int file = open_mapped(opener->proc, record, &path, &search.root);

	if (file >= 0) {
		search.path = g_strdup(path);
		remember(opener, ID_KEY(record->head.id), g_memdup2(&search, sizeof(search)));
	}
	reply_about_file(opener, MESSAGE_FILE_OPENED, record, path, file);
}

static void find_debug(struct opener *opener, const struct task *task)
{
	struct debug_search *search = NULL;
	int files[PACKET_MAX_FDS];
	size_t count = 0;

	pthread_mutex_lock(&opener->lock);
	g_hash_table_steal_extended(opener->files, ID_KEY(task->debug.id), NULL, (void **)&search);
	pthread_mutex_unlock(&opener->lock);
	if (search) {
		count = open_debug(opener->proc, search, &task->debug, files);
		search_destroy(search);
	}
	reply(opener, MESSAGE_DEBUG_FILES, &task->debug.id, sizeof(task->debug.id), files, count);
}

static void find_jvm(struct opener *opener, const struct code_record *record)
{
	struct jvm_message message;
	int files[2] = { -1, -1 };

	if (opener->opens_jvms && open_jvm(opener->proc, &opener->jvms, record, &message, files))
		reply(opener, MESSAGE_JVM_OPENED, &message, sizeof(message), files,
		      G_N_ELEMENTS(files));
}

static void examine_code(struct opener *opener, const struct task *task)
{
	const struct code_record *record = &task->code;
	struct code_message message = { record->exec_id, record->start, record->end, 0, 0 };

	jit_processes_note(&opener->jits, record);
	if (record->source.head.id && jit_processes_claim_search(&opener->jits, record->exec_id) &&
	    find_remapped_bias(opener->proc, record, &message.bias)) {
		message.file = record->source.head.id;
		jit_processes_return_search(&opener->jits, record->exec_id);
	}
	reply(opener, MESSAGE_CODE_SEEN, &message, sizeof(message), NULL, 0);
	find_jvm(opener, record);
}

static void find_jit(struct opener *opener, const struct task *task)
{
	struct found_jit found[MAX_LENDERS + 1];
	size_t count = open_jit(opener->proc, &opener->jits, &task->jit, found);

	for (size_t i = 0; i < count; i++)
		reply(opener, MESSAGE_JIT_OPENED, &found[i].message, sizeof(found[i].message),
		      (int[]){ found[i].file, found[i].memory, found[i].library },
		      found[i].message.library_start ? 3 : 1);
}

static void compare_code(struct opener *opener, const struct task *task)
{
	struct compare_message message = task->compare;

	open_jit_compare(opener->proc, &opener->jits, &message);
	reply(opener, MESSAGE_CODE_COMPARED, &message, sizeof(message), NULL, 0);
}

static void run_task(void *element, void *context)
{
	g_autofree struct task *task = element;

	task->run(context, task);
}

/* A dropped task is asked for again, when the server times out or BPF's epoch ends. */
static void start_task(struct opener *opener, void (*run)(struct opener *, const struct task *),
		       const void *data, size_t size)
{
	struct task *task;

	if (pool_backlog(opener->pool) >= MAX_BACKLOG)
		return;
	task = g_new0(struct task, 1);
	task->run = run;
	memcpy(&task->code, data, MIN(size, sizeof(task->code)));
	pool_push(opener->pool, task);
}

static int take_record(void *context, void *data, size_t size)
{
	struct opener *opener = context;
	const struct file_record *file = data;

	if (file->head.type == RECORD_FILE) {
		g_autofree char *path =
			path_parts_join(file->path, size - offsetof(struct file_record, path));

		start_task(opener, open_file, data, size);
		reply_about_file(opener, MESSAGE_FILE_SEEN, file, path, -EINPROGRESS);
	} else {
		start_task(opener, examine_code, data, size);
	}
	return 0;
}

static void answer_ping(struct opener *opener)
{
	struct pool_progress now = pool_progress(opener->pool);
	bool can_open = now.backlog < THREADS || now.finished != opener->finished_at_last_ping;

	opener->finished_at_last_ping = now.finished;
	reply(opener, MESSAGE_ALIVE, &can_open, sizeof(can_open), NULL, 0);
}

static int take_request(struct opener *opener)
{
	g_autofree struct packet *request = g_new(struct packet, 1);
	int result = packet_receive(opener->socket, request, MSG_DONTWAIT);

	if (result < 0)
		return result == -EAGAIN ? 0 : result;
	packet_close_fds(request);
	if (request->type == MESSAGE_PING)
		answer_ping(opener);
	else if (request->type == MESSAGE_OPEN_JIT &&
		 request->size == sizeof(struct open_jit_message))
		start_task(opener, find_jit, request->data, request->size);
	else if (request->type == MESSAGE_COMPARE_CODE &&
		 request->size == sizeof(struct compare_message))
		start_task(opener, compare_code, request->data, request->size);
	else if (request->type == MESSAGE_FIND_DEBUG &&
		 request->size == sizeof(struct find_debug_message) &&
		 open_debug_request_is_valid((const void *)request->data))
		start_task(opener, find_debug, request->data, request->size);
	else
		return -EBADMSG;
	return 0;
}

int opener_main(int socket, int ring_fd, int proc, bool opens_jvms, const char *container_logs)
{
	struct opener *opener = g_new(struct opener, 1);
	struct ring_buffer *ring = ring_buffer__new(ring_fd, take_record, opener, NULL);
	int64_t swept_at = 0;
	int result = ring ? 0 : -errno;

	*opener = (struct opener){ .socket = socket,
				   .proc = proc,
				   .opens_jvms = opens_jvms,
				   .pool = pool_create(THREADS, run_task, opener),
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .files = id_table_create(search_destroy) };
	jvm_searches_init(&opener->jvms);
	result = result ?: jit_processes_init(&opener->jits, opens_jvms);
	result = result ?: pod_links_follow(container_logs, socket);
	while (result == 0) {
		struct pollfd waits[] = { { ring_fd, POLLIN, 0 },
					  { socket, POLLIN, 0 },
					  { opener->jits.exits, POLLIN, 0 } };
		uint64_t exited;
		int64_t now;

		poll(waits, G_N_ELEMENTS(waits), LONGEST_SLEEP_MS);
		ring_buffer__consume(ring);
		if (waits[1].revents)
			result = take_request(opener);
		while (waits[2].revents && (exited = jit_processes_next_exit(&opener->jits)))
			start_task(opener, find_jit,
				   &(struct open_jit_message){ .exec_id = exited },
				   sizeof(struct open_jit_message));
		now = clock_monotonic();
		if (now - swept_at < SWEEP_EVERY)
			continue;
		swept_at = now;
		pthread_mutex_lock(&opener->lock);
		HASH_FOR_EACH(const struct debug_search, search, iter, opener->files)
			if (search->until < now)
				g_hash_table_iter_remove(&iter);
		pthread_mutex_unlock(&opener->lock);
		jit_processes_sweep(&opener->jits, now);
	}
	/* Threads may be stalled, so nothing is joined or freed: the process ends here. */
	if (result != -EPIPE)
		log_line("the opener has failed: %s", strerror(-result));
	return result != -EPIPE;
}
