#include "common/pool.h"

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

#include "common/clock.h"

struct pool {
	void (*run)(void *task, void *context);
	void *context;
	pthread_mutex_t lock;
	pthread_cond_t wake;
	GQueue tasks;
	struct pool_progress progress;
	bool closing;
	unsigned int max_threads;
	unsigned int thread_count;
	pthread_t threads[];
};

static void *work(void *argument)
{
	struct pool *pool = argument;
	pid_t self = gettid();
	int64_t counted = 0, used;

	pthread_mutex_lock(&pool->lock);
	while (!pool->closing || pool->tasks.length) {
		void *task = g_queue_pop_head(&pool->tasks);

		if (!task) {
			pthread_cond_wait(&pool->wake, &pool->lock);
			continue;
		}
		pool->progress.thread = self;
		pthread_mutex_unlock(&pool->lock);
		pool->run(task, pool->context);
		used = clock_thread();
		pthread_mutex_lock(&pool->lock);
		pool->progress.cpu_time += used - counted;
		counted = used;
		pool->progress.backlog--;
		pool->progress.finished++;
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

struct pool *pool_create(unsigned int max_threads, void (*run)(void *task, void *context),
			 void *context)
{
	struct pool *pool = g_malloc0(sizeof(*pool) + max_threads * sizeof(pthread_t));

	pool->run = run;
	pool->context = context;
	pool->max_threads = max_threads;
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->wake, NULL);
	return pool;
}

void pool_destroy(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->wake);
	pthread_mutex_unlock(&pool->lock);
	for (unsigned int i = 0; i < pool->thread_count; i++)
		pthread_join(pool->threads[i], NULL);
	g_free(pool);
}

void pool_push(struct pool *pool, void *task)
{
	pthread_mutex_lock(&pool->lock);
	g_queue_push_tail(&pool->tasks, task);
	if (++pool->progress.backlog > pool->thread_count &&
	    pool->thread_count < pool->max_threads &&
	    pthread_create(&pool->threads[pool->thread_count], NULL, work, pool) == 0)
		pool->thread_count++;
	if (!pool->thread_count)
		g_error("cannot start a thread");
	pthread_cond_signal(&pool->wake);
	pthread_mutex_unlock(&pool->lock);
}

unsigned int pool_backlog(struct pool *pool)
{
	return pool_progress(pool).backlog;
}

struct pool_progress pool_progress(struct pool *pool)
{
	struct pool_progress progress;

	pthread_mutex_lock(&pool->lock);
	progress = pool->progress;
	pthread_mutex_unlock(&pool->lock);
	return progress;
}
