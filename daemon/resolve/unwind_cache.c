#include "resolve/unwind_cache.h"

#include <string.h>
#include <sys/mman.h>

#include "common/containers.h"
#include "common/log.h"
#include "objects/own_code.h"
#include "resolve/unwind_space.h"
#include "tables/unwind_table.h"

#define MAX_JOB_BACKLOG 512
#define MAX_RETRY_DOUBLINGS 10
#define SWEEP_EVERY (2 * NS_PER_S)

/* One that is in the pool. */
struct table {
	struct unwind_extent extent; /* first, for unwind_space_find() */
	unsigned int users;
	char *checksum;
};

/* One version of one inode. */
struct source {
	struct unwind_cache *cache;
	GHashTable *file_ids;
	struct table *table;
	struct running_job *job;
	uint32_t words; /* of its table; 0 until that is known */
	bool keeps_frame_pointers;
	unsigned int attempts;
	int64_t retry_at;
	int64_t used;
};

struct unwind_cache {
	const struct resolver_context *shared;
	const struct files *files;
	GHashTable *sources; /* by content */
	GPtrArray *tables; /* by their place in the pool */
	int64_t swept_at;
	bool told_of_full_pool;
};

static void table_destroy(void *element)
{
	g_free(((struct table *)element)->checksum);
	g_free(element);
}

static void release_table(struct source *source)
{
	if (source->table && !--source->table->users)
		g_ptr_array_remove(source->cache->tables, source->table);
	source->table = NULL;
}

static void source_destroy(void *element)
{
	struct source *source = element;

	jobs_cancel(&source->job);
	release_table(source);
	g_hash_table_unref(source->file_ids);
	g_free(source);
}

static struct source *get_source(struct unwind_cache *cache, uint64_t content, uint64_t file)
{
	struct source *source = g_hash_table_lookup(cache->sources, ID_KEY(content));

	if (!source) {
		source = g_new0(struct source, 1);
		source->cache = cache;
		source->file_ids = id_table_create(NULL);
		source->retry_at = clock_monotonic() + SWEEP_EVERY;
		g_hash_table_insert(cache->sources, ID_KEY(content), source);
	}
	g_hash_table_add(source->file_ids, ID_KEY(file));
	source->used = clock_monotonic();
	return source;
}

/* With no table, frame pointers are followed only where they will not skip callers. */
static void bind_file(const struct source *source, uint64_t file)
{
	struct unwind_bind_message message = {
		.file = file,
		.table = source->table ? source->table->extent.start : UNWIND_POOL_EMPTY_TABLE,
	};

	if (source->table || source->keeps_frame_pointers)
		link_send(source->cache->shared->collector, MESSAGE_UNWIND_BIND, &message,
			  sizeof(message));
}

static void have_announced_again(const struct source *source)
{
	HASH_FOR_EACH(void, key, iter, source->file_ids) {
		uint64_t file = (uintptr_t)key;

		link_send(source->cache->shared->collector, MESSAGE_FORGET_FILE, &file,
			  sizeof(file));
	}
}

static void evict(struct unwind_cache *cache, uint32_t start, uint32_t words)
{
	HASH_FOR_EACH(struct source, source, iter, cache->sources) {
		const struct unwind_extent *extent = source->table ? &source->table->extent : NULL;

		if (extent && extent->start < start + words &&
		    start < extent->start + extent->words) {
			have_announced_again(source);
			release_table(source);
		}
	}
}

static struct table *store(struct unwind_cache *cache, const GByteArray *reply,
			   const char *checksum)
{
	uint32_t words = reply->len / sizeof(uint32_t);
	int64_t now = clock_monotonic();
	struct unwind_store_message message = { unwind_space_find(cache->tables, words, now),
						words };
	AUTO_FD int memory = message.table ? memfd_create("unwind", MFD_CLOEXEC) : -1;
	struct table *table;
	guint at = 0;

	if (!message.table && !cache->told_of_full_pool) {
		cache->told_of_full_pool = true;
		log_line("no room for an unwind table of %u KB, so some stacks will be truncated",
			 reply->len >> 10);
	}
	if (memory < 0 || write(memory, reply->data, reply->len) != reply->len)
		return NULL;
	evict(cache, message.table, words);
	link_send_packet(cache->shared->collector,
			 &(struct packet_out){ MESSAGE_UNWIND_STORE, &message, sizeof(message),
					       &memory, 1 });

	table = g_new(struct table, 1);
	*table = (struct table){ { message.table, words, now, false }, 0, g_strdup(checksum) };
	while (at < cache->tables->len &&
	       ((struct table *)cache->tables->pdata[at])->extent.start < message.table)
		at++;
	g_ptr_array_insert(cache->tables, at, table);
	return table;
}

/* Copies of a file, as in containers' images, have one table. A build id would not prove that. */
static struct table *find_or_store(struct unwind_cache *cache, const GByteArray *reply)
{
	g_autofree char *checksum =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, reply->data, reply->len);

	ARRAY_FOR_EACH(struct table, table, i, cache->tables)
		if (g_str_equal(table->checksum, checksum))
			return table;
	return store(cache, reply, checksum);
}

static void on_table(void *context, GByteArray *reply, const char *failure G_GNUC_UNUSED)
{
	struct source *source = context;

	source->job = NULL;
	if (!reply || reply->len % sizeof(uint32_t) ||
	    !unwind_table_valid((const uint32_t *)reply->data, reply->len / sizeof(uint32_t)))
		return;
	source->words = reply->len / sizeof(uint32_t);
	source->keeps_frame_pointers =
		unwind_table_keeps_frame_pointers((const uint32_t *)reply->data);
	source->table = find_or_store(source->cache, reply);
	if (source->table) {
		source->table->users++;
		source->table->extent.used = MAX(source->table->extent.used, source->used);
		/* The vDSO is never announced, so its table could not be had again. */
		source->table->extent.pinned |=
			g_hash_table_contains(source->file_ids, ID_KEY(PLACE_VDSO));
		source->attempts = 0;
	}
	HASH_FOR_EACH(void, file, iter, source->file_ids)
		bind_file(source, (uintptr_t)file);
}

static bool wants_deriving(const struct source *source)
{
	const struct unwind_cache *cache = source->cache;

	return !source->table && !source->job &&
	       jobs_backlog(cache->shared->jobs) < MAX_JOB_BACKLOG &&
	       unwind_space_find(cache->tables, source->words, clock_monotonic());
}

static void derive(struct source *source, struct file_stamp stamp, int envelope)
{
	struct packet_out job = { INSPECT_UNWIND, &stamp, sizeof(stamp), &envelope, 1 };

	source->job = jobs_start(source->cache->shared->jobs, &job, on_table, source);
}

void unwind_cache_take_message(struct unwind_cache *cache, const struct packet *packet)
{
	const struct file_message *message = (const void *)packet->data;
	struct source *source;

	if (!cache->shared->has_stacks)
		return;
	source = get_source(cache, message->content, message->id);
	if (packet->type == MESSAGE_FILE_SEEN)
		bind_file(source, message->id);
	else if (packet->fds[0] >= 0 && wants_deriving(source))
		derive(source, message->stamp, packet->fds[0]);
}

/* Returns whether any of its files is still known. */
static bool note_use(struct source *source)
{
	HASH_FOR_EACH(void, file, iter, source->file_ids) {
		int64_t used = files_last_used(source->cache->files, (uintptr_t)file);

		if (!used)
			g_hash_table_iter_remove(&iter);
		source->used = MAX(source->used, used);
	}
	if (source->table)
		source->table->extent.used = MAX(source->table->extent.used, source->used);
	return g_hash_table_size(source->file_ids);
}

void unwind_cache_tick(struct unwind_cache *cache)
{
	int64_t now = clock_monotonic();
	int64_t last_sweep = cache->swept_at;

	if (now - last_sweep < SWEEP_EVERY)
		return;
	cache->swept_at = now;
	HASH_FOR_EACH(struct source, source, iter, cache->sources)
		if (!note_use(source))
			g_hash_table_iter_remove(&iter);
	HASH_FOR_EACH(struct source, source, iter, cache->sources) {
		if (now - source->used > 2 * SWEEP_EVERY || now < source->retry_at ||
		    !wants_deriving(source))
			continue;
		source->retry_at =
			now + (SWEEP_EVERY << MIN(source->attempts, MAX_RETRY_DOUBLINGS));
		source->attempts++;
		have_announced_again(source);
	}
}

struct unwind_cache *unwind_cache_create(const struct resolver_context *shared,
					 const struct files *files)
{
	struct unwind_cache *cache = g_new0(struct unwind_cache, 1);
	AUTO_FD int vdso = shared->has_stacks ? own_vdso_envelope() : -1;

	cache->shared = shared;
	cache->files = files;
	cache->sources = id_table_create(source_destroy);
	cache->tables = g_ptr_array_new_with_free_func(table_destroy);
	if (vdso >= 0)
		derive(get_source(cache, PLACE_VDSO, PLACE_VDSO), (struct file_stamp){ 0 }, vdso);
	return cache;
}

void unwind_cache_destroy(struct unwind_cache *cache)
{
	g_hash_table_unref(cache->sources);
	g_ptr_array_unref(cache->tables);
	g_free(cache);
}
