#include "opener/jit_processes.h"

#include <pthread.h>
#include <sys/epoll.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"

#define MAX_SIGHTINGS 4096
#define MAX_FRUITLESS_SEARCHES 16
/* BPF sights anonymous code again in each epoch, which is shorter than this. */
#define SIGHTING_KEPT (180 * NS_PER_S)

struct jit_sighting {
	int64_t until;
	unsigned int searches;
	struct jit_search search;
};

struct jit_sightings {
	pthread_mutex_t lock;
	GHashTable *by_image;
	int exits; /* an epoll descriptor */
};

static void sighting_destroy(void *element)
{
	jit_search_clear(&((struct jit_sighting *)element)->search);
	g_free(element);
}

struct jit_sightings *jit_sightings_create(void)
{
	struct jit_sightings made = { PTHREAD_MUTEX_INITIALIZER, NULL,
				      epoll_create1(EPOLL_CLOEXEC) };

	if (made.exits < 0)
		return NULL;
	made.by_image = id_table_create(sighting_destroy);
	return g_memdup2(&made, sizeof(made));
}

void jit_sightings_sweep(struct jit_sightings *sightings, int64_t now)
{
	pthread_mutex_lock(&sightings->lock);
	HASH_FOR_EACH(const struct jit_sighting, sighting, iter, sightings->by_image)
		if (sighting->until < now)
			g_hash_table_iter_remove(&iter);
	pthread_mutex_unlock(&sightings->lock);
}

static struct jit_sighting *lock_and_find(struct jit_sightings *sightings, uint64_t image)
{
	pthread_mutex_lock(&sightings->lock);
	return g_hash_table_lookup(sightings->by_image, ID_KEY(image));
}

void jit_sightings_note(struct jit_sightings *sightings, uint64_t image, const struct sighting *by)
{
	struct jit_sighting *sighting = lock_and_find(sightings, image);

	if (!sighting && g_hash_table_size(sightings->by_image) < MAX_SIGHTINGS) {
		sighting = g_new0(struct jit_sighting, 1);
		sighting->search.tmp = sighting->search.process = -1;
		g_hash_table_insert(sightings->by_image, ID_KEY(image), sighting);
	}
	if (sighting) {
		sighting->until = clock_monotonic() + SIGHTING_KEPT;
		sighting->search.by = *by;
	}
	pthread_mutex_unlock(&sightings->lock);
}

bool jit_sightings_claim_search(struct jit_sightings *sightings, uint64_t image)
{
	struct jit_sighting *sighting = lock_and_find(sightings, image);
	bool allowed = sighting && sighting->searches < MAX_FRUITLESS_SEARCHES;

	if (allowed)
		sighting->searches++;
	pthread_mutex_unlock(&sightings->lock);
	return allowed;
}

void jit_sightings_return_search(struct jit_sightings *sightings, uint64_t image)
{
	struct jit_sighting *sighting = lock_and_find(sightings, image);

	if (sighting && sighting->searches)
		sighting->searches--;
	pthread_mutex_unlock(&sightings->lock);
}

bool jit_sightings_take(struct jit_sightings *sightings, uint64_t image, struct jit_search *search)
{
	struct jit_sighting *sighting = lock_and_find(sightings, image);

	if (sighting) {
		fd_close(&sighting->search.process);
		*search = sighting->search;
		sighting->search.tmp = -1;
	}
	pthread_mutex_unlock(&sightings->lock);
	return sighting;
}

void jit_sightings_keep(struct jit_sightings *sightings, uint64_t image, struct jit_search *search)
{
	struct epoll_event ended = { .events = EPOLLIN | EPOLLONESHOT, .data.u64 = image };
	struct jit_sighting *sighting = lock_and_find(sightings, image);

	if (sighting && sighting->search.tmp < 0 &&
	    epoll_ctl(sightings->exits, EPOLL_CTL_ADD, search->process, &ended) == 0) {
		sighting->search.tmp = fd_steal(&search->tmp);
		sighting->search.process = fd_steal(&search->process);
	}
	pthread_mutex_unlock(&sightings->lock);
}

int jit_sightings_exits(const struct jit_sightings *sightings)
{
	return sightings->exits;
}

uint64_t jit_sightings_next_exit(const struct jit_sightings *sightings)
{
	struct epoll_event ended;

	return epoll_wait(sightings->exits, &ended, 1, 0) == 1 ? ended.data.u64 : 0;
}
