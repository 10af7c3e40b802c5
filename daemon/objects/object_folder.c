/*
 * The folder is its own index. A file is named DIGEST-OWNER-GROUP-MODE-TIME.PART, after its
 * original, and its own modification time is when it was last hot.
 */
#include "objects/object_folder.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/statvfs.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"
#include "common/log.h"
#include "objects/lru.h"
#include "store/state_dir.h"

#define INCOMING "incoming"
#define MAX_SETBACKS 1024
#define SAVE_TIME_EVERY_SECONDS 600

static const char *const part_names[CACHED_PARTS] = { "code", "debug", "hot", "derived" };

struct cached_object {
	char digest[DIGEST_TEXT_SIZE];
	int64_t hot, hot_on_disk;
	uint64_t bytes[CACHED_PARTS]; /* 0 if that part is missing */
	struct file_access access[CACHED_PARTS];
	uint32_t modified[CACHED_PARTS];
};

struct file_name {
	char text[NAME_MAX + 1];
};

struct object_folder {
	char *path;
	_Atomic int fd; /* -1 until it could be created */
	uint64_t capacity;
	struct stat known; /* the folder as we last left it; all 0 if there was none */
	atomic_bool index_is_stale; /* a copy was not where the index has it */

	pthread_mutex_t changing;
	uint64_t bytes; /* of all the copies */

	pthread_mutex_t lock;
	GHashTable *objects; /* by digest */
	GHashTable *setbacks; /* by digest and part */
};

static struct stat look_at_path(const struct object_folder *folder)
{
	struct stat status;

	return stat(folder->path, &status) ? (struct stat){ 0 } : status;
}

static void note_own_change(struct object_folder *folder)
{
	fstat(folder->fd, &folder->known);
}

static struct file_name name_of(const struct cached_object *object, enum cached_part part)
{
	const struct file_access *access = &object->access[part];
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%s-%u-%u-%03o-%u.%s", object->digest, access->owner,
		 access->group, access->mode, object->modified[part], part_names[part]);
	return name;
}

static uint64_t bytes_of(const struct cached_object *object)
{
	uint64_t bytes = 0;

	for (int part = 0; part < CACHED_PARTS; part++)
		bytes += object->bytes[part];
	return bytes;
}

/* A copy of the entry; an empty one if there is none. */
static struct cached_object look_up(struct object_folder *folder, const char *digest)
{
	struct cached_object copy = { 0 };
	const struct cached_object *object;

	g_strlcpy(copy.digest, digest, sizeof(copy.digest));
	pthread_mutex_lock(&folder->lock);
	object = g_hash_table_lookup(folder->objects, digest);
	if (object)
		copy = *object;
	pthread_mutex_unlock(&folder->lock);
	return copy;
}

/* Enters one part of `from` in the index. */
static void record(struct object_folder *folder, const struct cached_object *from,
		   enum cached_part part)
{
	struct cached_object *object;

	pthread_mutex_lock(&folder->lock);
	object = g_hash_table_lookup(folder->objects, from->digest);
	if (!object) {
		object = g_new0(struct cached_object, 1);
		g_strlcpy(object->digest, from->digest, sizeof(object->digest));
		g_hash_table_insert(folder->objects, object->digest, object);
	}
	folder->bytes += from->bytes[part] - object->bytes[part];
	object->bytes[part] = from->bytes[part];
	object->access[part] = from->access[part];
	object->modified[part] = from->modified[part];
	object->hot = object->hot_on_disk = MAX(object->hot, from->hot);
	pthread_mutex_unlock(&folder->lock);
}

/* Takes objects out of the index until `bytes` more fit. Takes none if that cannot be done. */
static bool take_coldest(struct object_folder *folder, uint64_t bytes, int64_t now,
			 GPtrArray *taken)
{
	g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(struct lru_entry));
	bool fits;

	pthread_mutex_lock(&folder->lock);
	HASH_FOR_EACH(struct cached_object, object, iter, folder->objects) {
		struct lru_entry entry = { object->digest, object->hot * NS_PER_S, bytes_of(object),
					   true };

		/* A time in the future means that the clock was set back. */
		if (ABS(now - object->hot) > OBJECT_CACHE_GRACE_SECONDS)
			g_array_append_val(entries, entry);
	}
	fits = lru_choose_evictions(entries, folder->bytes + bytes - folder->capacity);
	STRUCTS_FOR_EACH(const struct lru_entry, entry, i, entries) {
		g_ptr_array_add(taken, g_hash_table_lookup(folder->objects, entry->name));
		g_hash_table_steal(folder->objects, entry->name);
		folder->bytes -= entry->bytes;
	}
	pthread_mutex_unlock(&folder->lock);
	return fits;
}

static bool make_room(struct object_folder *folder, uint64_t bytes, int64_t now)
{
	g_autoptr(GPtrArray) evicted = g_ptr_array_new_with_free_func(g_free);

	if (folder->bytes + bytes > folder->capacity && !take_coldest(folder, bytes, now, evicted))
		return false;
	ARRAY_FOR_EACH(const struct cached_object, object, i, evicted)
		for (int part = 0; part < CACHED_PARTS; part++)
			unlinkat(folder->fd, name_of(object, part).text, 0);
	return true;
}

/* The database matters more, so the cache leaves free space equal to its own capacity. */
static bool disk_has_room(const struct object_folder *folder, uint64_t bytes)
{
	struct statvfs disk;

	return fstatvfs(folder->fd, &disk) == 0 &&
	       (!disk.f_blocks || disk.f_bavail * disk.f_frsize >= bytes + folder->capacity);
}

static uint64_t unused_by_excerpts(struct object_folder *folder)
{
	uint64_t unused = OBJECT_CACHE_EXCERPT_BYTES(folder->capacity);

	pthread_mutex_lock(&folder->lock);
	HASH_FOR_EACH(const struct cached_object, object, iter, folder->objects)
		unused -=
			MIN(unused, object->bytes[CACHED_HOT_CODE] + object->bytes[CACHED_DERIVED]);
	pthread_mutex_unlock(&folder->lock);
	return unused;
}

static int open_incoming(const struct object_folder *folder)
{
	return openat(folder->fd, INCOMING, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
}

int object_folder_begin(struct object_folder *folder, uint64_t size, int64_t now)
{
	int file;

	if (!disk_has_room(folder, size) ||
	    !make_room(folder, lru_bytes(size) + unused_by_excerpts(folder), now))
		return -ENOSPC;
	file = open_incoming(folder);
	return file < 0 ? -errno : file;
}

static void set_time(const struct object_folder *folder, const char *name, int64_t time)
{
	utimensat(folder->fd, name, (struct timespec[2]){ { time, 0 }, { time, 0 } }, 0);
}

void object_folder_commit(struct object_folder *folder, const char *digest, enum cached_part part,
			  const struct file_facts *facts, int64_t now)
{
	struct cached_object object = look_up(folder, digest);

	if (!object.bytes[part]) {
		object.access[part] = facts->access;
		object.modified[part] = facts->modified;
	}
	object.bytes[part] = lru_bytes(facts->size);
	object.hot = now;
	set_time(folder, INCOMING, now);
	if (renameat(folder->fd, INCOMING, folder->fd, name_of(&object, part).text) == 0)
		record(folder, &object, part);
	else
		object_folder_abandon(folder);
	note_own_change(folder);
}

void object_folder_abandon(struct object_folder *folder)
{
	unlinkat(folder->fd, INCOMING, 0);
	note_own_change(folder);
}

static int make_room_for_excerpt(struct object_folder *folder, uint64_t bytes, int64_t now,
				 struct error *why)
{
	if (!disk_has_room(folder, bytes))
		return error_set(why, ENOSPC,
				 "the state directory's disk was nearly full; free some of it");
	if (!make_room(folder, bytes, now))
		return error_set(why, ENOSPC,
				 "the cache was full of other hot files; raise --max-disk");
	return 0;
}

int object_folder_start_excerpt(struct object_folder *folder, const char *digest,
				enum cached_part part, struct file_facts facts, int64_t now,
				struct error *why)
{
	AUTO_FD int file = -1;

	if (object_folder_has(folder, digest, part))
		return 0;
	if (make_room_for_excerpt(folder, lru_bytes(0), now, why) < 0)
		return -ENOSPC;
	file = open_incoming(folder);
	if (file < 0)
		return error_from_errno(why, "the cache could not be written");
	facts.size = 0;
	object_folder_commit(folder, digest, part, &facts, now);
	return 0;
}

int object_folder_append(struct object_folder *folder, const char *digest, enum cached_part part,
			 uint64_t position, const GByteArray *records, int64_t now,
			 struct error *why)
{
	uint64_t bytes = lru_bytes(position + records->len);
	struct cached_object object;
	AUTO_FD int file = -1;

	/* So that it is not evicted to make room for itself. */
	object_folder_touch(folder, digest, now);
	object = look_up(folder, digest);
	if (make_room_for_excerpt(folder, bytes - MIN(bytes, object.bytes[part]), now, why) < 0)
		return -ENOSPC;
	file = openat(folder->fd, name_of(&object, part).text, O_WRONLY | O_CLOEXEC);
	if (file < 0 || ftruncate(file, position))
		return error_from_errno(why, "the cache could not be written");
	object.bytes[part] = bytes;
	record(folder, &object, part);
	errno = ENOSPC; /* for a short write */
	if (pwrite(file, records->data, records->len, position) != records->len || fdatasync(file))
		return error_from_errno(why, "the cache could not be written");
	return 0;
}

void object_folder_remove(struct object_folder *folder, const char *digest, enum cached_part part)
{
	struct cached_object object = look_up(folder, digest);

	object_folder_note_setback(folder, digest, part, NULL);
	if (!object.bytes[part])
		return;
	unlinkat(folder->fd, name_of(&object, part).text, 0);
	note_own_change(folder);
	object.bytes[part] = 0;
	record(folder, &object, part);
}

void object_folder_narrow(struct object_folder *folder, const char *digest, enum cached_part part,
			  struct file_access access)
{
	struct cached_object object = look_up(folder, digest);
	struct file_name before = name_of(&object, part), after;

	object.access[part] = file_access_narrow(object.access[part], access);
	after = name_of(&object, part);
	if (!object.bytes[part] || strcmp(before.text, after.text) == 0)
		return;
	/* If the rename fails, the index still changes, so the copy can no longer be opened. */
	renameat(folder->fd, before.text, folder->fd, after.text);
	note_own_change(folder);
	record(folder, &object, part);
}

void object_folder_save_time(struct object_folder *folder, const char *digest)
{
	struct cached_object object = look_up(folder, digest);

	for (int part = 0; part < CACHED_PARTS; part++)
		set_time(folder, name_of(&object, part).text, object.hot);
}

/* Indexes a file. False if it is not a readable copy, or the index has another for that part. */
static bool adopt(struct object_folder *folder, const struct lru_entry *file)
{
	const char *name = file->name;
	g_auto(GStrv) words = g_strsplit_set(name, "-.", 0);
	struct cached_object object;
	enum cached_part part = 0;

	if (g_strv_length(words) != 6 || !file->is_file || faccessat(folder->fd, name, R_OK, 0))
		return false;
	object = look_up(folder, words[0]);
	while (part + 1 < CACHED_PARTS && strcmp(words[5], part_names[part]) != 0)
		part++;
	if (object.bytes[part])
		return strcmp(name, name_of(&object, part).text) == 0;
	object.access[part] =
		(struct file_access){ strtoul(words[1], NULL, 10), strtoul(words[2], NULL, 10),
				      strtoul(words[3], NULL, 8) };
	object.modified[part] = strtoul(words[4], NULL, 10);
	if (strcmp(name, name_of(&object, part).text) != 0)
		return false;
	object.bytes[part] = file->bytes;
	object.hot = file->used / NS_PER_S;
	record(folder, &object, part);
	return true;
}

/* The descriptor keeps its number, since other threads open copies through it. */
static void open_folder(struct object_folder *folder)
{
	AUTO_FD int opened = -1;

	state_dir_make_cache(folder->path);
	opened = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder->fd < 0)
		folder->fd = fd_steal(&opened);
	else if (opened >= 0)
		dup3(opened, folder->fd, O_CLOEXEC);
}

/* Returns how many copies the index had that are not among these files. */
static unsigned int forget_all_but(struct object_folder *folder, const GArray *files)
{
	g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);
	unsigned int forgotten = 0;

	STRUCTS_FOR_EACH(const struct lru_entry, file, i, files)
		g_hash_table_add(present, file->name);
	pthread_mutex_lock(&folder->lock);
	HASH_FOR_EACH(struct cached_object, object, iter, folder->objects) {
		for (int part = 0; part < CACHED_PARTS; part++) {
			if (!object->bytes[part] ||
			    g_hash_table_contains(present, name_of(object, part).text))
				continue;
			folder->bytes -= object->bytes[part];
			object->bytes[part] = 0;
			forgotten++;
		}
		if (!bytes_of(object))
			g_hash_table_iter_remove(&iter);
	}
	pthread_mutex_unlock(&folder->lock);
	return forgotten;
}

bool object_folder_review(struct object_folder *folder)
{
	struct stat found = look_at_path(folder);
	g_autoptr(GArray) files = NULL;
	unsigned int forgotten;

	if (!atomic_exchange(&folder->index_is_stale, false) && found.st_ino &&
	    found.st_ino == folder->known.st_ino &&
	    clock_ns(found.st_ctim) == clock_ns(folder->known.st_ctim))
		return false;
	open_folder(folder);
	folder->known = look_at_path(folder);
	files = lru_list(folder->fd);
	forgotten = forget_all_but(folder, files);
	if (forgotten)
		log_line("the object cache has lost %u of its copies: each is made again if its "
			 "program is still at work, or runs again",
			 forgotten);
	STRUCTS_FOR_EACH(const struct lru_entry, file, i, files)
		if (!adopt(folder, file))
			unlinkat(folder->fd, file->name, 0);
	make_room(folder, 0, INT64_MAX / 2);
	return forgotten;
}

struct object_folder *object_folder_create(const char *path, uint64_t capacity)
{
	struct object_folder *folder = g_new0(struct object_folder, 1);

	folder->path = g_strdup(path);
	folder->fd = -1;
	folder->capacity = capacity;
	folder->objects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	folder->setbacks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	pthread_mutex_init(&folder->changing, NULL);
	pthread_mutex_init(&folder->lock, NULL);
	object_folder_review(folder);
	return folder;
}

void object_folder_destroy(struct object_folder *folder)
{
	g_hash_table_unref(folder->objects);
	g_hash_table_unref(folder->setbacks);
	pthread_mutex_destroy(&folder->changing);
	pthread_mutex_destroy(&folder->lock);
	if (folder->fd >= 0)
		close(folder->fd);
	g_free(folder->path);
	g_free(folder);
}

void object_folder_lock(struct object_folder *folder)
{
	pthread_mutex_lock(&folder->changing);
}

void object_folder_unlock(struct object_folder *folder)
{
	pthread_mutex_unlock(&folder->changing);
}

void object_folder_note_setback(struct object_folder *folder, const char *digest,
				enum cached_part part, const char *reason)
{
	g_autofree char *key = g_strconcat(digest, part_names[part], NULL);

	pthread_mutex_lock(&folder->lock);
	if (g_hash_table_size(folder->setbacks) >= MAX_SETBACKS)
		g_hash_table_remove_all(folder->setbacks);
	if (reason)
		g_hash_table_insert(folder->setbacks, g_steal_pointer(&key), g_strdup(reason));
	else
		g_hash_table_remove(folder->setbacks, key);
	pthread_mutex_unlock(&folder->lock);
}

char *object_folder_setback(struct object_folder *folder, const char *digest, enum cached_part part)
{
	g_autofree char *key = g_strconcat(digest, part_names[part], NULL);
	char *reason;

	pthread_mutex_lock(&folder->lock);
	reason = g_strdup(g_hash_table_lookup(folder->setbacks, key));
	pthread_mutex_unlock(&folder->lock);
	return reason;
}

bool object_folder_has(struct object_folder *folder, const char *digest, enum cached_part part)
{
	return look_up(folder, digest).bytes[part];
}

struct file_access object_folder_access(struct object_folder *folder, const char *digest,
					enum cached_part part)
{
	return look_up(folder, digest).access[part];
}

bool object_folder_touch(struct object_folder *folder, const char *digest, int64_t now)
{
	struct cached_object *object;
	bool is_due;

	pthread_mutex_lock(&folder->lock);
	object = g_hash_table_lookup(folder->objects, digest);
	is_due = object && ABS(now - object->hot_on_disk) >= SAVE_TIME_EVERY_SECONDS;
	if (object)
		object->hot = now;
	if (is_due)
		object->hot_on_disk = now;
	pthread_mutex_unlock(&folder->lock);
	return is_due;
}

int object_folder_open(struct object_folder *folder, const char *digest, enum cached_part part,
		       struct file_facts *facts)
{
	struct cached_object object = look_up(folder, digest);
	struct file_name name = name_of(&object, part);
	int file = object.bytes[part] ? openat(folder->fd, name.text, O_RDONLY | O_CLOEXEC) : -1;

	if (file < 0 && object.bytes[part])
		folder->index_is_stale = true;
	*facts = (struct file_facts){ .access = object.access[part],
				      .modified = object.modified[part] };
	return file < 0 ? -ENOENT : file;
}
