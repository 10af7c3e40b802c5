/*
 * Threads that run tasks in the order given, started as they are needed. GThreadPool would do,
 * but ThreadSanitizer cannot see its locks.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct pool;

struct pool *pool_create(unsigned int max_threads, void (*run)(void *task, void *context),
			 void *context);
/* Runs what is queued, then ends the threads. */
void pool_destroy(struct pool *pool);

/* Any thread. */
void pool_push(struct pool *pool, void *task);
/* Tasks queued or running. Any thread. */
unsigned int pool_backlog(struct pool *pool);

struct pool_progress {
	unsigned int backlog;
	uint64_t finished; /* tasks so far */
	int64_t cpu_time; /* what the threads had used when each last finished one */
	pid_t thread; /* the one that last took a task; 0 until then */
};

/* Any thread. */
struct pool_progress pool_progress(struct pool *pool);
