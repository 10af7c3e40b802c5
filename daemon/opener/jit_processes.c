#include "opener/jit_processes.h"

#include <pthread.h>
#include <sys/epoll.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"

#define MAX_PROCESSES 4096
#define MAX_FRUITLESS_SEARCHES 16
/* BPF sights anonymous code again in each epoch, which is shorter than this. */
#define PROCESS_KEPT (180 * NS_PER_S)

struct jit_process {
	int64_t until;
	unsigned int searches;
	struct jit_search search;
};

struct jit_processes {
	pthread_mutex_t lock;
	GHashTable *by_exec_id;
	int exits; /* an epoll descriptor */
};

static void process_destroy(void *element)
{
	jit_search_clear(&((struct jit_process *)element)->search);
	g_free(element);
}

struct jit_processes *jit_processes_create(void)
{
	struct jit_processes made = { PTHREAD_MUTEX_INITIALIZER, NULL,
				      epoll_create1(EPOLL_CLOEXEC) };

	if (made.exits < 0)
		return NULL;
	made.by_exec_id = id_table_create(process_destroy);
	return g_memdup2(&made, sizeof(made));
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

bool jit_processes_take(struct jit_processes *processes, uint64_t exec_id,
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

void jit_processes_keep(struct jit_processes *processes, uint64_t exec_id,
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

int jit_processes_exits(const struct jit_processes *processes)
{
	return processes->exits;
}

uint64_t jit_processes_next_exit(const struct jit_processes *processes)
{
	struct epoll_event ended;

	return epoll_wait(processes->exits, &ended, 1, 0) == 1 ? ended.data.u64 : 0;
}
