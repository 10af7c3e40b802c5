#include "resolve/unwind_cache.h"

#include "common/containers.h"
#include "common/units.h"
#include "ipc/envelope.h"
#include "resolve/unwind_pool.h"
#include "tables/unwind_table.h"

#define MAX_JOB_BACKLOG 512
#define MAX_RETRY_DOUBLINGS 10
#define MAX_RESTORE_DOUBLINGS 6
#define SWEEP_EVERY (2 * NS_PER_S)
/* A want of room is a problem if it cuts this many stacks in a sweep, and one in a hundred. */
#define LEAST_CUTS_TO_TELL 4
#define PROBLEM_LASTS (300 * NS_PER_S)

struct table {
	struct pooled_table pooled; /* first, so that one converts to the other */
	unsigned int users;
};

/* One version of one inode, under any number of paths. */
struct unwind_binary {
	struct unwind_cache *cache;
	GHashTable *file_ids;
	struct table *table;
	struct running_job *job;
	unsigned int attempts;
	int64_t retry_at;
	int64_t used;
	bool awaits_room; /* it was announced, and its table's head could not be loaded */
};

struct unwind_cache {
	const struct resolver_context *context;
	const struct namer *namer;
	struct unwind_pool *pool;
	GHashTable *binaries; /* by content */
	int64_t swept_at;
	uint64_t samples; /* these two since then */
	uint64_t cuts;
	int64_t crowded_at; /* 0 unless that is a problem */
};

static void release_table(struct unwind_cache *cache, struct table *table)
{
	if (!table || --table->users)
		return;
	unwind_pool_clear_table(cache->pool, &table->pooled);
	shelf_item_destroy(table->pooled.item);
	g_free(table);
}

static void unwind_binary_destroy(void *element)
{
	struct unwind_binary *binary = element;

	jobs_cancel(&binary->job);
	release_table(binary->cache, binary->table);
	g_hash_table_unref(binary->file_ids);
	g_free(binary);
}

static struct unwind_binary *get_binary(struct unwind_cache *cache, uint64_t content, uint64_t file)
{
	struct unwind_binary *binary = g_hash_table_lookup(cache->binaries, ID_KEY(content));

	if (!binary) {
		binary = g_new0(struct unwind_binary, 1);
		binary->cache = cache;
		binary->file_ids = id_table_create(NULL);
		binary->retry_at = clock_monotonic() + SWEEP_EVERY;
		g_hash_table_insert(cache->binaries, ID_KEY(content), binary);
	}
	g_hash_table_add(binary->file_ids, ID_KEY(file));
	binary->used = clock_monotonic();
	return binary;
}

/* Has BPF forget its files, so that each is announced and opened at its next sample. */
static void request_announcement(const struct unwind_binary *binary)
{
	HASH_FOR_EACH(void, key, iter, binary->file_ids) {
		uint64_t file = (uintptr_t)key;

		link_send(binary->cache->context->collector, MESSAGE_FORGET_FILE, &file,
			  sizeof(file));
	}
}

static void on_evicted(void *context, struct pooled_table *pooled)
{
	const struct unwind_cache *cache = context;

	HASH_FOR_EACH(const struct unwind_binary, binary, iter, cache->binaries)
		if (binary->table == (struct table *)pooled)
			request_announcement(binary);
}

static void on_store(void *context, const void *message, size_t size)
{
	const struct unwind_cache *cache = context;

	link_send(cache->context->collector, MESSAGE_UNWIND_STORE, message, size);
}

static void bind_file(struct unwind_binary *binary, uint64_t file)
{
	struct pooled_table *pooled = &binary->table->pooled;
	struct unwind_bind_message message = { .file = file };

	binary->awaits_room = !unwind_pool_load(binary->cache->pool, pooled, clock_monotonic());
	message.table = pooled->start;
	if (!binary->awaits_room)
		link_send(binary->cache->context->collector, MESSAGE_UNWIND_BIND, &message,
			  sizeof(message));
}

static void bind_files(struct unwind_binary *binary)
{
	HASH_FOR_EACH(void, file, iter, binary->file_ids)
		bind_file(binary, (uintptr_t)file);
}

/* NULL if the shelf has no room. */
static struct table *find_or_keep(struct unwind_cache *cache, GByteArray *reply)
{
	g_autofree char *key = shelf_key("unwind", reply);
	struct table *table = shelf_find(cache->context->shelf, key);

	if (table) {
		shelf_item_restore(table->pooled.item, reply);
		return table;
	}
	table = g_new0(struct table, 1);
	unwind_pool_init_table(&table->pooled, (const uint32_t *)reply->data,
			       reply->len / sizeof(uint32_t));
	table->pooled.item = shelf_put(cache->context->shelf, key, g_byte_array_ref(reply), table);
	if (table->pooled.item)
		return table;
	unwind_pool_clear_table(cache->pool, &table->pooled);
	g_free(table);
	return NULL;
}

static void on_table(void *context, GByteArray *reply, const char *failure G_GNUC_UNUSED)
{
	struct unwind_binary *binary = context;
	struct table *table;

	binary->job = NULL;
	if (!reply || reply->len % sizeof(uint32_t) ||
	    !unwind_table_valid((const uint32_t *)reply->data, reply->len / sizeof(uint32_t)))
		return;
	table = find_or_keep(binary->cache, reply);
	if (!table)
		return;
	table->users++;
	if (binary->table && binary->table != table)
		request_announcement(binary);
	release_table(binary->cache, binary->table);
	binary->table = table;
	/* The vDSO is never announced, so nothing would bring its table back. */
	binary->table->pooled.pinned |= g_hash_table_contains(binary->file_ids, ID_KEY(PLACE_VDSO));
	bind_files(binary);
}

static bool needs_table(const struct unwind_binary *binary)
{
	return (!binary->table || shelf_item_is_wanted(binary->table->pooled.item)) &&
	       !binary->job && jobs_backlog(binary->cache->context->jobs) < MAX_JOB_BACKLOG;
}

static void derive(struct unwind_binary *binary, struct file_stamp stamp, int envelope)
{
	struct packet_out job = { INSPECT_UNWIND, &stamp, sizeof(stamp), &envelope, 1 };

	binary->job = jobs_start(binary->cache->context->jobs, &job, on_table, binary);
}

void unwind_cache_take_message(struct unwind_cache *cache, const struct packet *packet)
{
	const struct file_message *message = (const void *)packet->data;
	struct unwind_binary *binary;

	if (!cache->context->has_stacks ||
	    (packet->type != MESSAGE_FILE_SEEN && packet->type != MESSAGE_FILE_OPENED))
		return;
	binary = get_binary(cache, message->content, message->id);
	if (packet->type == MESSAGE_FILE_SEEN && binary->table)
		bind_file(binary, message->id);
	else if (packet->fds[0] >= 0 && needs_table(binary))
		derive(binary, message->stamp, packet->fds[0]);
}

void unwind_cache_take_miss(struct unwind_cache *cache, const struct miss_record *miss)
{
	cache->cuts +=
		unwind_pool_take_miss(cache->pool, miss->head.id, miss->page, clock_monotonic());
}

/* Returns whether any of its files is still known. */
static bool note_use(struct unwind_binary *binary)
{
	HASH_FOR_EACH(void, file, iter, binary->file_ids) {
		int64_t used = namer_last_used(binary->cache->namer, (uintptr_t)file);

		if (!used)
			g_hash_table_iter_remove(&iter);
		binary->used = MAX(binary->used, used);
	}
	if (binary->table)
		binary->table->pooled.used = MAX(binary->table->pooled.used, binary->used);
	return g_hash_table_size(binary->file_ids);
}

/* For one that is being sampled. Returns false if its table's head has no room. */
static bool supply(struct unwind_binary *binary, int64_t now)
{
	if (binary->awaits_room)
		bind_files(binary);
	if (now >= binary->retry_at && needs_table(binary)) {
		unsigned int most = binary->table ? MAX_RESTORE_DOUBLINGS : MAX_RETRY_DOUBLINGS;

		binary->retry_at = now + (SWEEP_EVERY << MIN(binary->attempts, most));
		binary->attempts++;
		request_announcement(binary);
	}
	return !binary->awaits_room || shelf_item_is_wanted(binary->table->pooled.item);
}

static void report_room(struct unwind_cache *cache, bool heads_fit, int64_t now)
{
	const struct resolver_context *context = cache->context;

	if (!heads_fit || cache->cuts >= MAX(LEAST_CUTS_TO_TELL, cache->samples / 100)) {
		cache->crowded_at = now;
		problems_raise(
			context->problems, PROBLEM_NO_ROOM_FOR_TABLES, "unwind-memory",
			SPOILS_STACKS,
			"Some stacks are cut short, because the unwind tables of the running "
			"programs do not all fit in %s. Raise --unwind-memory, or sample fewer "
			"programs with --only-cgroup.",
			units_size(context->unwind_words * sizeof(uint32_t)).text);
	} else if (cache->crowded_at && now - cache->crowded_at > PROBLEM_LASTS) {
		cache->crowded_at = 0;
		problems_clear(context->problems, PROBLEM_NO_ROOM_FOR_TABLES, "unwind-memory",
			       "the unwind tables of the code that runs fit again");
	}
	cache->cuts = cache->samples = 0;
}

void unwind_cache_tick(struct unwind_cache *cache, uint64_t samples)
{
	int64_t now = clock_monotonic();
	bool heads_fit = true;

	cache->samples += samples;
	if (now - cache->swept_at < SWEEP_EVERY)
		return;
	cache->swept_at = now;
	HASH_FOR_EACH(struct unwind_binary, binary, iter, cache->binaries)
		if (!note_use(binary))
			g_hash_table_iter_remove(&iter);
	HASH_FOR_EACH(struct unwind_binary, binary, iter, cache->binaries)
		if (now - binary->used <= 2 * SWEEP_EVERY)
			heads_fit &= supply(binary, now);
	report_room(cache, heads_fit, now);
}

struct unwind_cache *unwind_cache_create(const struct resolver_context *context,
					 const struct namer *namer)
{
	struct unwind_cache *cache = g_new0(struct unwind_cache, 1);
	AUTO_FD int vdso = context->has_stacks ? envelope_of_vdso() : -1;

	cache->context = context;
	cache->namer = namer;
	cache->binaries = id_table_create(unwind_binary_destroy);
	cache->pool = unwind_pool_create(context->has_stacks ? context->unwind_words : 0,
					 (struct unwind_pool_calls){ on_store, on_evicted, cache });
	if (vdso >= 0)
		derive(get_binary(cache, PLACE_VDSO, PLACE_VDSO), (struct file_stamp){ 0 }, vdso);
	return cache;
}

void unwind_cache_destroy(struct unwind_cache *cache)
{
	g_hash_table_unref(cache->binaries);
	unwind_pool_destroy(cache->pool);
	g_free(cache);
}
