#include "resolve/unwind_cache.h"

#include <string.h>
#include <sys/mman.h>

#include "common/containers.h"
#include "common/log.h"
#include "ipc/envelope.h"
#include "tables/unwind_table.h"

#define MAX_JOB_BACKLOG 512
#define MAX_RETRY_DOUBLINGS 10
#define SWEEP_EVERY (2 * NS_PER_S)
/* A table that was used more recently than this is evicted only if it can be stored elsewhere. */
#define LEAST_IDLE (10 * NS_PER_S)
/* In a fuller pool, such a table is unlikely to find room again. */
#define MOST_WORDS_FOR_MOVING (UNWIND_POOL_WORDS / 8 * 7)

/* A table in BPF's pool. */
struct table {
	uint32_t start;
	uint32_t words;
	int64_t used;
	bool pinned; /* is never evicted */
	unsigned int users;
	char checksum[65]; /* SHA-256, in hex */
};

/* One version of one inode, under any number of paths. */
struct unwind_binary {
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
	const struct resolver_context *context;
	const struct namer *namer;
	GHashTable *binaries; /* by content */
	GPtrArray *tables; /* by their place in the pool */
	int64_t swept_at;
	bool told_of_full_pool;
};

/*
 * The lowest gap that is large enough. Tables not used since `stale` count as free space, as do
 * those of up to `movable` words.
 */
static uint32_t first_fit(const GPtrArray *tables, uint32_t words, int64_t stale, uint32_t movable)
{
	uint32_t start = UNWIND_POOL_RESERVED;

	ARRAY_FOR_EACH(const struct table, table, i, tables) {
		if (table->start - start >= words)
			break;
		if (table->pinned || (table->used > stale && table->words > movable))
			start = table->start + table->words;
	}
	return UNWIND_POOL_WORDS - start >= words ? start : 0;
}

/* Only much smaller tables move, so two never push each other out in turn. */
static uint32_t fit_by_moving(const GPtrArray *tables, uint32_t words, int64_t stale)
{
	uint64_t needed = words;
	uint32_t start = 0;

	ARRAY_FOR_EACH(const struct table, table, i, tables)
		needed += table->used > stale ? table->words : 0;
	for (uint32_t part = 64; !start && part >= 4 && needed <= MOST_WORDS_FOR_MOVING; part /= 4)
		start = first_fit(tables, words, stale, words / part);
	return start;
}

/*
 * Where `words` can go, or 0 if nowhere. Free space is taken first, then that of the longest idle
 * tables, then that of small tables which fragment the pool. The caller evicts what is in the way.
 */
static uint32_t find_space(const GPtrArray *tables, uint32_t words, int64_t now)
{
	uint32_t start = first_fit(tables, words, INT64_MIN, 0);

	for (int64_t idle = 64 * LEAST_IDLE; !start && idle >= LEAST_IDLE; idle /= 8)
		start = first_fit(tables, words, now - idle, 0);
	return start ?: fit_by_moving(tables, words, now - LEAST_IDLE);
}

static void release_table(struct unwind_binary *binary)
{
	if (binary->table && !--binary->table->users)
		g_ptr_array_remove(binary->cache->tables, binary->table);
	binary->table = NULL;
}

static void unwind_binary_destroy(void *element)
{
	struct unwind_binary *binary = element;

	jobs_cancel(&binary->job);
	release_table(binary);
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

/* With no table, frame pointers are followed only where they will not skip callers. */
static void bind_file(const struct unwind_binary *binary, uint64_t file)
{
	struct unwind_bind_message message = {
		.file = file,
		.table = binary->table ? binary->table->start : UNWIND_POOL_EMPTY_TABLE,
	};

	if (binary->table || binary->keeps_frame_pointers)
		link_send(binary->cache->context->collector, MESSAGE_UNWIND_BIND, &message,
			  sizeof(message));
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

static void evict(struct unwind_cache *cache, uint32_t start, uint32_t words)
{
	HASH_FOR_EACH(struct unwind_binary, binary, iter, cache->binaries) {
		const struct table *table = binary->table;

		if (table && table->start < start + words && start < table->start + table->words) {
			request_announcement(binary);
			release_table(binary);
		}
	}
}

static struct table *store(struct unwind_cache *cache, const GByteArray *reply,
			   const char *checksum)
{
	uint32_t words = reply->len / sizeof(uint32_t);
	int64_t now = clock_monotonic();
	struct unwind_store_message message = { find_space(cache->tables, words, now), words };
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
	link_send_packet(cache->context->collector,
			 &(struct packet_out){ MESSAGE_UNWIND_STORE, &message, sizeof(message),
					       &memory, 1 });

	table = g_new(struct table, 1);
	*table = (struct table){ .start = message.table, .words = words, .used = now };
	g_strlcpy(table->checksum, checksum, sizeof(table->checksum));
	while (at < cache->tables->len &&
	       ((struct table *)cache->tables->pdata[at])->start < message.table)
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
	struct unwind_binary *binary = context;

	binary->job = NULL;
	if (!reply || reply->len % sizeof(uint32_t) ||
	    !unwind_table_valid((const uint32_t *)reply->data, reply->len / sizeof(uint32_t)))
		return;
	binary->words = reply->len / sizeof(uint32_t);
	binary->keeps_frame_pointers =
		unwind_table_keeps_frame_pointers((const uint32_t *)reply->data);
	binary->table = find_or_store(binary->cache, reply);
	if (binary->table) {
		binary->table->users++;
		binary->table->used = MAX(binary->table->used, binary->used);
		/* The vDSO is never announced, so its table could not be had again. */
		binary->table->pinned |=
			g_hash_table_contains(binary->file_ids, ID_KEY(PLACE_VDSO));
		binary->attempts = 0;
	}
	HASH_FOR_EACH(void, file, iter, binary->file_ids)
		bind_file(binary, (uintptr_t)file);
}

static bool needs_table(const struct unwind_binary *binary)
{
	const struct unwind_cache *cache = binary->cache;

	return !binary->table && !binary->job &&
	       jobs_backlog(cache->context->jobs) < MAX_JOB_BACKLOG &&
	       find_space(cache->tables, binary->words, clock_monotonic());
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
	if (packet->type == MESSAGE_FILE_SEEN)
		bind_file(binary, message->id);
	else if (packet->fds[0] >= 0 && needs_table(binary))
		derive(binary, message->stamp, packet->fds[0]);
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
		binary->table->used = MAX(binary->table->used, binary->used);
	return g_hash_table_size(binary->file_ids);
}

void unwind_cache_tick(struct unwind_cache *cache)
{
	int64_t now = clock_monotonic();
	int64_t last_sweep = cache->swept_at;

	if (now - last_sweep < SWEEP_EVERY)
		return;
	cache->swept_at = now;
	HASH_FOR_EACH(struct unwind_binary, binary, iter, cache->binaries)
		if (!note_use(binary))
			g_hash_table_iter_remove(&iter);
	HASH_FOR_EACH(struct unwind_binary, binary, iter, cache->binaries) {
		if (now - binary->used > 2 * SWEEP_EVERY || now < binary->retry_at ||
		    !needs_table(binary))
			continue;
		binary->retry_at =
			now + (SWEEP_EVERY << MIN(binary->attempts, MAX_RETRY_DOUBLINGS));
		binary->attempts++;
		request_announcement(binary);
	}
}

struct unwind_cache *unwind_cache_create(const struct resolver_context *context,
					 const struct namer *namer)
{
	struct unwind_cache *cache = g_new0(struct unwind_cache, 1);
	AUTO_FD int vdso = context->has_stacks ? envelope_of_vdso() : -1;

	cache->context = context;
	cache->namer = namer;
	cache->binaries = id_table_create(unwind_binary_destroy);
	cache->tables = g_ptr_array_new_with_free_func(g_free);
	if (vdso >= 0)
		derive(get_binary(cache, PLACE_VDSO, PLACE_VDSO), (struct file_stamp){ 0 }, vdso);
	return cache;
}

void unwind_cache_destroy(struct unwind_cache *cache)
{
	g_hash_table_unref(cache->binaries);
	g_ptr_array_unref(cache->tables);
	g_free(cache);
}
