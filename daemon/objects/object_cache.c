#include "objects/object_cache.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/pool.h"
#include "ipc/inspection.h"
#include "objects/object_folder.h"
#include "store/state_dir.h"
#include "tables/elf_identity.h"

#define MAX_WAITING 64
/* Counted from the offer, and short because an open file prevents an unmount. */
#define COPY_TIME (10 * NS_PER_S)
#define CLOSING_PATIENCE_MS 500

struct object_cache {
	struct object_folder *folder;
	uint64_t capacity;
	int inspector;
	struct pool *thread;
	atomic_bool closing;
	int abandon; /* an eventfd, which ends the wait for the inspector once `closing` is set */
	atomic_bool has_lost_copies;
};

struct task {
	struct object_offer offer; /* with no envelopes, only the digest's time is saved, if any */
	int64_t now;
	int64_t deadline;
};

static bool next_reply(struct object_cache *cache, const struct task *task, int conversation,
		       GByteArray *reply)
{
	struct error error;

	g_byte_array_set_size(reply, 0);
	return inspection_wait(conversation, task->deadline, cache->abandon, reply, &error) == 0;
}

/* Starts a job and reads its first reply, which must fill `answer`. Returns the conversation, or
 * -1. */
static int ask(struct object_cache *cache, const struct task *task, const struct packet_out *job,
	       void *answer, size_t size)
{
	AUTO_FD int conversation = inspection_start(cache->inspector, job);
	g_autoptr(GByteArray) reply = g_byte_array_new();

	if (conversation < 0 || !next_reply(cache, task, conversation, reply) || reply->len != size)
		return -1;
	memcpy(answer, reply->data, size);
	return fd_steal(&conversation);
}

static bool receive_contents(struct object_cache *cache, const struct task *task, int conversation,
			     int file, uint64_t size)
{
	g_autoptr(GByteArray) piece = g_byte_array_new();

	while (next_reply(cache, task, conversation, piece)) {
		if (!piece->len)
			return !size && !fdatasync(file);
		if (piece->len > size || write(file, piece->data, piece->len) != piece->len)
			break;
		size -= piece->len;
	}
	return false;
}

static void copy_part(struct object_cache *cache, const struct task *task, enum cached_part part,
		      int envelope)
{
	const struct object_offer *offer = &task->offer;
	bool wanted = !object_folder_has(cache->folder, offer->digest, part) || offer->grows;
	struct copy_job job = { .max_size = wanted ? object_cache_max_file_size(cache) : 0,
				.grows = offer->grows };
	struct packet_out request = { INSPECT_COPY, &job, sizeof(job), &envelope, 1 };
	AUTO_FD int conversation = -1;
	AUTO_FD int file = -1;
	struct file_facts facts;

	if (part == CACHED_CODE)
		job.stamp = offer->stamp;
	conversation = ask(cache, task, &request, &facts, sizeof(facts));
	if (conversation < 0)
		return;
	object_folder_narrow(cache->folder, offer->digest, part, facts.access);
	if (!wanted || facts.size > job.max_size)
		return;
	file = object_folder_begin(cache->folder, facts.size, task->now);
	if (file >= 0 && receive_contents(cache, task, conversation, file, facts.size))
		object_folder_commit(cache->folder, offer->digest, part, &facts, task->now);
	else
		object_folder_abandon(cache->folder);
}

/* Copies the candidate that is the file's debug file, if one is. */
static void copy_debug_file(struct object_cache *cache, const struct task *task)
{
	const struct object_offer *offer = &task->offer;
	struct packet_out request = { INSPECT_SURVEY, &offer->stamp, sizeof(offer->stamp),
				      offer->envelopes, offer->count };
	struct elf_survey survey;
	int conversation = ask(cache, task, &request, &survey, sizeof(survey));

	if (conversation < 0)
		return;
	close(conversation);
	if (survey.debug_envelope && survey.debug_envelope < offer->count)
		copy_part(cache, task, CACHED_DEBUG, offer->envelopes[survey.debug_envelope]);
}

static void run_task(void *data, void *context)
{
	g_autofree struct task *task = data;
	struct object_cache *cache = context;

	if (object_folder_review(cache->folder))
		cache->has_lost_copies = true;
	if (!task->offer.count && *task->offer.digest) {
		object_folder_save_time(cache->folder, task->offer.digest);
	} else if (task->offer.count && !cache->closing && clock_monotonic() < task->deadline) {
		copy_part(cache, task, CACHED_CODE, task->offer.envelopes[0]);
		if (task->offer.count > 1)
			copy_debug_file(cache, task);
	}
	object_offer_release(&task->offer);
}

void object_offer_hold(struct object_offer *offer)
{
	for (size_t i = 0; i < offer->count; i++)
		offer->envelopes[i] = fcntl(offer->envelopes[i], F_DUPFD_CLOEXEC, 0);
}

void object_offer_release(struct object_offer *offer)
{
	while (offer->count)
		fd_close(&offer->envelopes[--offer->count]);
}

static bool push_task(struct object_cache *cache, const struct object_offer *offer, int64_t now)
{
	struct task task = { .offer = *offer,
			     .now = now,
			     .deadline = clock_monotonic() + COPY_TIME };

	if (pool_backlog(cache->thread) >= MAX_WAITING)
		return false;
	object_offer_hold(&task.offer);
	pool_push(cache->thread, g_memdup2(&task, sizeof(task)));
	return true;
}

struct object_cache *object_cache_create(const char *state_dir, uint64_t capacity, int inspector)
{
	struct object_cache *cache = g_new0(struct object_cache, 1);
	g_autofree char *path = g_build_filename(state_dir, OBJECTS_FOLDER, NULL);

	cache->folder = object_folder_create(path, capacity);
	cache->capacity = capacity;
	cache->inspector = inspector;
	cache->abandon = eventfd(0, EFD_CLOEXEC);
	cache->thread = pool_create(1, run_task, cache);
	return cache;
}

void object_cache_destroy(struct object_cache *cache)
{
	for (int waited = 0; waited < CLOSING_PATIENCE_MS && !object_cache_idle(cache); waited++)
		g_usleep(1000);
	cache->closing = true;
	eventfd_write(cache->abandon, 1);
	pool_destroy(cache->thread);
	fd_close(&cache->abandon);
	object_folder_destroy(cache->folder);
	g_free(cache);
}

bool object_cache_offer(struct object_cache *cache, const struct object_offer *offer, int64_t now)
{
	object_cache_touch(cache, offer->digest, now);
	return push_task(cache, offer, now);
}

bool object_cache_touch(struct object_cache *cache, const char *digest, int64_t now)
{
	if (object_folder_touch(cache->folder, digest, now)) {
		struct object_offer time_only = { 0 };

		g_strlcpy(time_only.digest, digest, sizeof(time_only.digest));
		push_task(cache, &time_only, now);
	}
	return object_folder_has(cache->folder, digest, CACHED_CODE);
}

bool object_cache_review(struct object_cache *cache)
{
	if (object_cache_idle(cache))
		push_task(cache, &(struct object_offer){ 0 }, 0);
	return atomic_exchange(&cache->has_lost_copies, false);
}

int object_cache_open(struct object_cache *cache, const char *digest, enum cached_part part,
		      struct file_facts *facts)
{
	return object_folder_open(cache->folder, digest, part, facts);
}

uint64_t object_cache_max_file_size(const struct object_cache *cache)
{
	return cache->capacity / 2;
}

bool object_cache_idle(struct object_cache *cache)
{
	return pool_backlog(cache->thread) == 0;
}
