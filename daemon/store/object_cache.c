/*
 * The folder is its own index. A file is named DIGEST-OWNER-GROUP-MODE-TIME.PART, after its
 * original, and its own modification time is when it was last hot. Only the cache's thread changes
 * the folder, and it never holds the lock while it does.
 */
#include "store/object_cache.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/containers.h"
#include "base/pool.h"
#include "ipc/inspection.h"
#include "model/elf_survey.h"

#define INCOMING "incoming"
#define BLOCK_SIZE 4096
#define MAX_WAITING 64
/* From the offer. A file that is held keeps its filesystem from being unmounted. */
#define COPY_TIME (10 * NS_PER_S)
#define CLOSING_PATIENCE_MS 500
#define SAVE_TIME_EVERY_SECONDS 600

static const char *const part_names[CACHED_PARTS] = { "code", "debug" };

struct cached_object {
	char digest[DIGEST_TEXT_SIZE];
	int64_t hot, hot_on_disk;
	uint64_t bytes[CACHED_PARTS]; /* 0 if that part is missing */
	struct file_access access[CACHED_PARTS];
	uint32_t modified[CACHED_PARTS];
};

struct object_cache {
	int folder;
	int inspector;
	uint64_t capacity;
	struct pool *thread;
	atomic_bool closing;

	pthread_mutex_t lock;
	GHashTable *objects; /* by digest */
	uint64_t bytes;
};

struct task {
	struct object_offer offer; /* with no envelopes, only the time is to be saved */
	enum cached_part part; /* that is being copied */
	int64_t now;
	int64_t deadline;
};

static uint64_t in_blocks(uint64_t size)
{
	return (size / BLOCK_SIZE + 1) * BLOCK_SIZE;
}

static char *name_of(const struct cached_object *object, enum cached_part part)
{
	const struct file_access *access = &object->access[part];

	return g_strdup_printf("%s-%u-%u-%03o-%u.%s", object->digest, access->owner, access->group,
			       access->mode, object->modified[part], part_names[part]);
}

/* A copy of the entry; an empty one if there is none. */
static struct cached_object look_up(struct object_cache *cache, const char *digest)
{
	struct cached_object copy = { 0 };
	const struct cached_object *object;

	g_strlcpy(copy.digest, digest, sizeof(copy.digest));
	pthread_mutex_lock(&cache->lock);
	object = g_hash_table_lookup(cache->objects, digest);
	if (object)
		copy = *object;
	pthread_mutex_unlock(&cache->lock);
	return copy;
}

/* Enters one part of `from` in the index. */
static void record(struct object_cache *cache, const struct cached_object *from,
		   enum cached_part part)
{
	struct cached_object *object;

	pthread_mutex_lock(&cache->lock);
	object = g_hash_table_lookup(cache->objects, from->digest);
	if (!object) {
		object = g_new0(struct cached_object, 1);
		g_strlcpy(object->digest, from->digest, sizeof(object->digest));
		g_hash_table_insert(cache->objects, object->digest, object);
	}
	cache->bytes += from->bytes[part] - object->bytes[part];
	object->bytes[part] = from->bytes[part];
	object->access[part] = from->access[part];
	object->modified[part] = from->modified[part];
	object->hot = object->hot_on_disk = MAX(object->hot, from->hot);
	pthread_mutex_unlock(&cache->lock);
}

static bool may_evict(const struct cached_object *object, int64_t now)
{
	/* A time in the future means that the clock was set back. */
	return ABS(now - object->hot) > OBJECT_CACHE_GRACE_SECONDS;
}

/* Takes the least recently hot object out of the index, if `needed` bytes can be freed at all. */
static struct cached_object *take_coldest(struct object_cache *cache, uint64_t needed, int64_t now)
{
	struct cached_object *coldest = NULL;
	uint64_t freeable = 0;

	pthread_mutex_lock(&cache->lock);
	HASH_FOR_EACH(struct cached_object, object, cache->objects) {
		if (!may_evict(object, now))
			continue;
		freeable += object->bytes[CACHED_CODE] + object->bytes[CACHED_DEBUG];
		if (!coldest || object->hot < coldest->hot)
			coldest = object;
	}
	if (coldest && freeable >= needed) {
		g_hash_table_steal(cache->objects, coldest->digest);
		cache->bytes -= coldest->bytes[CACHED_CODE] + coldest->bytes[CACHED_DEBUG];
	} else {
		coldest = NULL;
	}
	pthread_mutex_unlock(&cache->lock);
	return coldest;
}

static bool make_room(struct object_cache *cache, uint64_t bytes, int64_t now)
{
	uint64_t wanted;

	while ((wanted = object_cache_bytes(cache) + bytes) > cache->capacity) {
		g_autofree struct cached_object *object =
			take_coldest(cache, wanted - cache->capacity, now);

		if (!object)
			return false;
		for (int part = 0; part < CACHED_PARTS; part++) {
			g_autofree char *name = name_of(object, part);

			unlinkat(cache->folder, name, 0);
		}
	}
	return true;
}

/* The history matters more, so the cache leaves it as much free space as it may take itself. */
static bool disk_has_room(const struct object_cache *cache, uint64_t bytes)
{
	struct statvfs disk;

	return fstatvfs(cache->folder, &disk) == 0 &&
	       (!disk.f_blocks || disk.f_bavail * disk.f_frsize >= bytes + cache->capacity);
}

static bool next_reply(struct object_cache *cache, const struct task *task, int conversation,
		       GByteArray *reply)
{
	struct error error;
	int result = -EAGAIN;

	g_byte_array_set_size(reply, 0);
	while (!cache->closing && clock_monotonic() < task->deadline &&
	       (result = inspection_read(conversation, reply, &error)) == -EAGAIN)
		poll(&(struct pollfd){ .fd = conversation, .events = POLLIN }, 1, 100);
	return result == 0;
}

static bool receive_contents(struct object_cache *cache, const struct task *task, int conversation,
			     uint64_t size)
{
	const struct timespec times[2] = { { task->now, 0 }, { task->now, 0 } };
	AUTO_FD int file =
		openat(cache->folder, INCOMING, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	g_autoptr(GByteArray) piece = g_byte_array_new();

	while (file >= 0 && next_reply(cache, task, conversation, piece)) {
		if (!piece->len)
			return !size && !futimens(file, times) && !fdatasync(file);
		if (piece->len > size || write(file, piece->data, piece->len) != piece->len)
			break;
		size -= piece->len;
	}
	return false;
}

static void add_copy(struct object_cache *cache, const struct task *task, int conversation,
		     const struct file_facts *facts)
{
	struct cached_object object = look_up(cache, task->offer.digest);
	g_autofree char *name = NULL;

	if (!object.bytes[task->part]) {
		object.access[task->part] = facts->access;
		object.modified[task->part] = facts->modified;
	}
	object.bytes[task->part] = in_blocks(facts->size);
	object.hot = task->now;
	name = name_of(&object, task->part);
	if (facts->size > object_cache_max_file_size(cache) || !disk_has_room(cache, facts->size) ||
	    !make_room(cache, object.bytes[task->part], task->now))
		return;
	if (receive_contents(cache, task, conversation, facts->size) &&
	    renameat(cache->folder, INCOMING, cache->folder, name) == 0)
		record(cache, &object, task->part);
	else
		unlinkat(cache->folder, INCOMING, 0);
}

static void narrow_access(struct object_cache *cache, struct cached_object object,
			  enum cached_part part, struct file_access access)
{
	g_autofree char *before = name_of(&object, part);
	g_autofree char *after = NULL;

	object.access[part] = file_access_narrow(object.access[part], access);
	after = name_of(&object, part);
	if (strcmp(before, after) == 0)
		return;
	/* If the name cannot change, the index still does, and the copy is not found. */
	renameat(cache->folder, before, cache->folder, after);
	record(cache, &object, part);
}

static void copy_part(struct object_cache *cache, const struct task *task, int envelope)
{
	struct cached_object object = look_up(cache, task->offer.digest);
	bool wanted = !object.bytes[task->part] || task->offer.grows;
	struct copy_job job = { .max_size = wanted ? object_cache_max_file_size(cache) : 0,
				.grows = task->offer.grows };
	g_autoptr(GByteArray) reply = g_byte_array_new();
	AUTO_FD int conversation = -1;
	struct file_facts facts;

	if (task->part == CACHED_CODE)
		job.stamp = task->offer.stamp;
	conversation = inspection_start(
		cache->inspector,
		&(struct packet_out){ INSPECT_COPY, &job, sizeof(job), &envelope, 1 });
	if (conversation < 0 || !next_reply(cache, task, conversation, reply) ||
	    reply->len != sizeof(facts))
		return;
	memcpy(&facts, reply->data, sizeof(facts));
	if (object.bytes[task->part])
		narrow_access(cache, object, task->part, facts.access);
	if (wanted)
		add_copy(cache, task, conversation, &facts);
}

/* The envelope of the candidate that is the file's debug file, or -1. */
static int choose_debug_file(struct object_cache *cache, const struct task *task)
{
	const struct object_offer *offer = &task->offer;
	AUTO_FD int conversation = inspection_start(
		cache->inspector,
		&(struct packet_out){ INSPECT_SURVEY, &offer->stamp, sizeof(offer->stamp),
				      offer->envelopes, offer->count });
	g_autoptr(GByteArray) reply = g_byte_array_new();
	struct elf_survey survey;

	if (conversation < 0 || !next_reply(cache, task, conversation, reply) ||
	    reply->len != sizeof(survey))
		return -1;
	memcpy(&survey, reply->data, sizeof(survey));
	return survey.debug_envelope && survey.debug_envelope < offer->count
		       ? offer->envelopes[survey.debug_envelope]
		       : -1;
}

static void take_offer(struct object_cache *cache, struct task *task)
{
	int debug;

	task->part = CACHED_CODE;
	copy_part(cache, task, task->offer.envelopes[0]);
	debug = task->offer.count > 1 ? choose_debug_file(cache, task) : -1;
	task->part = CACHED_DEBUG;
	if (debug >= 0)
		copy_part(cache, task, debug);
}

static void save_time(struct object_cache *cache, const char *digest)
{
	struct cached_object object = look_up(cache, digest);
	g_autofree char *name = name_of(&object, CACHED_CODE);

	utimensat(cache->folder, name, (struct timespec[2]){ { object.hot, 0 }, { object.hot, 0 } },
		  0);
}

static void run_task(void *data, void *context)
{
	g_autofree struct task *task = data;
	struct object_cache *cache = context;

	if (!task->offer.count)
		save_time(cache, task->offer.digest);
	else if (!cache->closing && clock_monotonic() < task->deadline)
		take_offer(cache, task);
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

	if (cache->folder < 0 || pool_backlog(cache->thread) >= MAX_WAITING)
		return false;
	object_offer_hold(&task.offer);
	pool_push(cache->thread, g_memdup2(&task, sizeof(task)));
	return true;
}

/* False unless the file is a copy that the index lacks. */
static bool adopt(struct object_cache *cache, const char *name)
{
	g_auto(GStrv) words = g_strsplit_set(name, "-.", 0);
	struct cached_object object;
	g_autofree char *expected = NULL;
	enum cached_part part;
	struct stat status;

	if (g_strv_length(words) != 6 ||
	    fstatat(cache->folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return false;
	object = look_up(cache, words[0]);
	part = strcmp(words[5], part_names[CACHED_CODE]) == 0 ? CACHED_CODE : CACHED_DEBUG;
	object.access[part] =
		(struct file_access){ strtoul(words[1], NULL, 10), strtoul(words[2], NULL, 10),
				      strtoul(words[3], NULL, 8) };
	object.modified[part] = strtoul(words[4], NULL, 10);
	expected = name_of(&object, part);
	if (object.bytes[part] || strcmp(name, expected) != 0)
		return false;
	object.bytes[part] = in_blocks(status.st_size);
	object.hot = status.st_mtime;
	record(cache, &object, part);
	return true;
}

struct object_cache *object_cache_create(const char *state_dir, uint64_t capacity, int inspector)
{
	struct object_cache *cache = g_new0(struct object_cache, 1);
	g_autofree char *path = g_build_filename(state_dir, "objects", NULL);
	g_autoptr(GDir) folder = NULL;
	const char *name;

	mkdir(path, 0700);
	cache->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	cache->inspector = inspector;
	cache->capacity = capacity;
	cache->objects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	cache->thread = pool_create(1, run_task, cache);
	pthread_mutex_init(&cache->lock, NULL);
	folder = g_dir_open(path, 0, NULL);
	while (folder && (name = g_dir_read_name(folder)))
		if (!adopt(cache, name))
			unlinkat(cache->folder, name, 0);
	make_room(cache, 0, INT64_MAX / 2);
	return cache;
}

void object_cache_destroy(struct object_cache *cache)
{
	for (int waited = 0; waited < CLOSING_PATIENCE_MS && !object_cache_idle(cache); waited++)
		g_usleep(1000);
	cache->closing = true;
	pool_destroy(cache->thread);
	g_hash_table_unref(cache->objects);
	pthread_mutex_destroy(&cache->lock);
	fd_close(&cache->folder);
	g_free(cache);
}

bool object_cache_offer(struct object_cache *cache, const struct object_offer *offer, int64_t now)
{
	object_cache_touch(cache, offer->digest, now);
	return push_task(cache, offer, now);
}

bool object_cache_touch(struct object_cache *cache, const char *digest, int64_t now)
{
	struct cached_object *object;
	bool has_code, is_due;

	pthread_mutex_lock(&cache->lock);
	object = g_hash_table_lookup(cache->objects, digest);
	has_code = object && object->bytes[CACHED_CODE];
	is_due = has_code && ABS(now - object->hot_on_disk) >= SAVE_TIME_EVERY_SECONDS;
	if (object)
		object->hot = now;
	if (is_due)
		object->hot_on_disk = now;
	pthread_mutex_unlock(&cache->lock);
	if (is_due) {
		struct object_offer time_only = { 0 };

		g_strlcpy(time_only.digest, digest, sizeof(time_only.digest));
		push_task(cache, &time_only, now);
	}
	return has_code;
}

int object_cache_open(struct object_cache *cache, const char *digest, enum cached_part part,
		      struct file_facts *facts)
{
	struct cached_object object = look_up(cache, digest);
	g_autofree char *name = name_of(&object, part);
	int file = object.bytes[part] ? openat(cache->folder, name, O_RDONLY | O_CLOEXEC) : -1;

	*facts = (struct file_facts){ .access = object.access[part],
				      .modified = object.modified[part] };
	return file < 0 ? -ENOENT : file;
}

uint64_t object_cache_max_file_size(const struct object_cache *cache)
{
	return cache->capacity / 2;
}

uint64_t object_cache_bytes(struct object_cache *cache)
{
	uint64_t bytes;

	pthread_mutex_lock(&cache->lock);
	bytes = cache->bytes;
	pthread_mutex_unlock(&cache->lock);
	return bytes;
}

bool object_cache_idle(struct object_cache *cache)
{
	return pool_backlog(cache->thread) == 0;
}
