#include "opener/open_jit.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/host_clock.h"
#include "common/procfs.h"
#include "opener/target.h"
#include "tables/jit_table.h"

/* Files' times come from a clock that lags by up to a scheduler tick. */
#define STAMP_LAG (20 * NS_PER_MS)
#define MAX_PROCESSES 4096
#define MAX_FRUITLESS_SEARCHES 16
/* BPF announces anonymous code again in each epoch, which is shorter than this. */
#define PROCESS_KEPT (180 * NS_PER_S)

/* What one search for a process's file leaves for the next. */
struct jit_search {
	struct sampled_thread by;
	int process; /* a pidfd; -1 once it has gone */
	/* A container's /tmp, in which a map written at exit can still be found; or -1. */
	int tmp;
};

struct jit_process {
	int64_t until;
	unsigned int searches; /* for remapped code, that found nothing */
	struct jit_search search;
};

/* A JIT maps its dump so that profilers can find it. */
static int open_dump(int proc, int thread, const struct sampled_thread *by, struct stat *status)
{
	g_autofree char *name = g_strdup_printf("/jit-%u.dump", by->own_pid);
	g_autoptr(FILE) maps = procfs_open(thread, "maps");
	struct procfs_mapping mapping;

	while (maps && procfs_next_mapping(maps, &mapping)) {
		AUTO_FD int handle = -1;

		if (!g_strrstr(mapping.path, name))
			continue;
		handle = openat(thread, mapping.link, O_PATH | O_CLOEXEC);
		if (handle >= 0 && fstat(handle, status) == 0 && S_ISREG(status->st_mode))
			return target_reopen(proc, handle);
	}
	return -ENOENT;
}

/* Anyone can write to /tmp, and an earlier process may have had this pid. */
static bool is_own_map(int proc, const struct stat *status, const struct sampled_thread *by)
{
	struct host_clock clock = host_clock_read(proc);
	int64_t started = host_clock_start_on_wall(&clock, by->started);

	return (status->st_uid == by->uid || status->st_uid == 0) &&
	       clock_ns(status->st_mtim) + STAMP_LAG >= started;
}

static int open_tmp(int proc, int thread)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	AUTO_FD int root = target_open_root(proc, thread);

	if (root < 0)
		return open("/tmp", (int)how.flags);
	return syscall(SYS_openat2, root, "/tmp", &how, sizeof(how));
}

static int open_map(int proc, int tmp, const struct sampled_thread *by, struct stat *status)
{
	g_autofree char *name = g_strdup_printf("perf-%u.map", by->own_pid);
	AUTO_FD int file =
		tmp < 0 ? -1 : target_open_as_user(proc, by, tmp, name, O_NOFOLLOW, status);

	return file >= 0 && is_own_map(proc, status, by) ? fd_steal(&file) : -ENOENT;
}

static void jit_search_clear(struct jit_search *search)
{
	fd_close(&search->process);
	fd_close(&search->tmp);
}

static int search_for_file(int proc, struct jit_search *search, struct jit_message *message)
{
	const struct sampled_thread *by = &search->by;
	/* The pidfd comes first: if the process is then found, its pid had not been reused. */
	AUTO_FD int process = syscall(SYS_pidfd_open, by->pid, 0);
	AUTO_FD int thread = target_open(proc, by);
	AUTO_FD int tmp = fd_steal(&search->tmp);
	bool contained = by->own_pid != by->pid;
	struct stat status;
	int found = -ENOENT;

	if (thread >= 0) {
		message->clock.unknown = !host_clock_lead_of(proc, thread, &message->clock.lead);
		found = open_dump(proc, thread, by, &status);
	}
	message->format = JIT_DUMP;
	if (found < 0) {
		/* Once it has gone, the host's /tmp serves only if it was in our PID namespace. */
		if (tmp < 0 && (thread >= 0 || !contained))
			tmp = open_tmp(proc, thread);
		message->format = JIT_PERF_MAP;
		found = open_map(proc, tmp, by, &status);
	}
	if (thread >= 0)
		search->process = fd_steal(&process);
	if (found >= 0)
		message->inode = status.st_ino;
	else if (thread >= 0 && contained)
		search->tmp = fd_steal(&tmp);
	return found < 0 && thread < 0 ? -ESRCH : found;
}

static void process_destroy(void *element)
{
	jit_search_clear(&((struct jit_process *)element)->search);
	g_free(element);
}

int jit_processes_init(struct jit_processes *processes)
{
	pthread_mutex_init(&processes->lock, NULL);
	processes->by_exec_id = id_table_create(process_destroy);
	processes->exits = epoll_create1(EPOLL_CLOEXEC);
	return processes->exits < 0 ? -errno : 0;
}

void jit_processes_sweep(struct jit_processes *processes, int64_t now)
{
	pthread_mutex_lock(&processes->lock);
	HASH_FOR_EACH(const struct jit_process, process, iter, processes->by_exec_id)
		if (process->until < now)
			g_hash_table_iter_remove(&iter);
	pthread_mutex_unlock(&processes->lock);
}

static struct jit_process *lock_and_find(struct jit_processes *processes, uint64_t exec_id)
{
	pthread_mutex_lock(&processes->lock);
	return g_hash_table_lookup(processes->by_exec_id, ID_KEY(exec_id));
}

void jit_processes_note(struct jit_processes *processes, uint64_t exec_id,
			const struct sampled_thread *by)
{
	struct jit_process *process = lock_and_find(processes, exec_id);

	if (!process && g_hash_table_size(processes->by_exec_id) < MAX_PROCESSES) {
		process = g_new0(struct jit_process, 1);
		process->search.tmp = process->search.process = -1;
		g_hash_table_insert(processes->by_exec_id, ID_KEY(exec_id), process);
	}
	if (process) {
		process->until = clock_monotonic() + PROCESS_KEPT;
		process->search.by = *by;
	}
	pthread_mutex_unlock(&processes->lock);
}

bool jit_processes_claim_search(struct jit_processes *processes, uint64_t exec_id)
{
	struct jit_process *process = lock_and_find(processes, exec_id);
	bool allowed = process && process->searches < MAX_FRUITLESS_SEARCHES;

	if (allowed)
		process->searches++;
	pthread_mutex_unlock(&processes->lock);
	return allowed;
}

void jit_processes_return_search(struct jit_processes *processes, uint64_t exec_id)
{
	struct jit_process *process = lock_and_find(processes, exec_id);

	if (process && process->searches)
		process->searches--;
	pthread_mutex_unlock(&processes->lock);
}

/* Takes over what the last search left. False if the process is not known. */
static bool take_search(struct jit_processes *processes, uint64_t exec_id,
			struct jit_search *search)
{
	struct jit_process *process = lock_and_find(processes, exec_id);

	if (process) {
		fd_close(&process->search.process);
		*search = process->search;
		process->search.tmp = -1;
	}
	pthread_mutex_unlock(&processes->lock);
	return process;
}

/* Keeps the search's descriptors for the next one, and watches for the process's exit. */
static void keep_search(struct jit_processes *processes, uint64_t exec_id,
			struct jit_search *search)
{
	struct epoll_event ended = { .events = EPOLLIN | EPOLLONESHOT, .data.u64 = exec_id };
	struct jit_process *process = lock_and_find(processes, exec_id);

	if (process && process->search.tmp < 0 &&
	    epoll_ctl(processes->exits, EPOLL_CTL_ADD, search->process, &ended) == 0) {
		process->search.tmp = fd_steal(&search->tmp);
		process->search.process = fd_steal(&search->process);
	}
	pthread_mutex_unlock(&processes->lock);
}

int open_jit(int proc, struct jit_processes *processes, struct jit_message *message, int *pidfd)
{
	struct jit_search search;
	int file;

	if (!take_search(processes, message->exec_id, &search))
		return -ESRCH;
	file = search_for_file(proc, &search, message);
	if (file >= 0)
		*pidfd = fd_steal(&search.process);
	if (search.tmp >= 0)
		keep_search(processes, message->exec_id, &search);
	jit_search_clear(&search);
	return file;
}

uint64_t jit_processes_next_exit(const struct jit_processes *processes)
{
	struct epoll_event ended;

	return epoll_wait(processes->exits, &ended, 1, 0) == 1 ? ended.data.u64 : 0;
}
