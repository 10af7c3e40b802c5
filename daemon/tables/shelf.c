#include "tables/shelf.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/containers.h"

/* The file is in blocks, which an item takes in any order, so it has no gaps to close. */
#define BLOCK_SIZE (8 << 10)
#define MOST_BLOCKS (1 << 20)
#define LEAST_TO_MOVE (2 * BLOCK_SIZE)
#define WAIT_AFTER_FAILURE (60 * NS_PER_S)

struct shelf_item {
	struct shelf *shelf;
	char *key;
	void *owner;
	size_t size;
	uint8_t *bytes; /* NULL once it is in the file */
	uint32_t *blocks; /* NULL unless it is in the file or on its way */
	uint64_t reads;
	bool is_abandoned; /* destroyed while it was being written */
	bool is_written; /* the writer's answer */
};

struct shelf {
	GHashTable *items; /* by key */
	uint64_t memory;
	uint64_t leaving; /* the part of that which is being written */
	bool has_refused;
	bool may_move; /* something has changed since items were last chosen */
	int64_t retry_at;

	int file; /* the writer opens it */
	uint32_t capacity; /* in blocks */
	uint32_t length;
	GArray *free_blocks; /* below `length` */
	GThreadPool *writer;
	GAsyncQueue *answered;
};

static uint32_t block_count(const struct shelf_item *item)
{
	return (item->size + BLOCK_SIZE - 1) / BLOCK_SIZE;
}

static off_t place_in_file(const struct shelf_item *item, size_t at)
{
	return (off_t)item->blocks[at / BLOCK_SIZE] * BLOCK_SIZE + at % BLOCK_SIZE;
}

/* Not every filesystem has O_TMPFILE. */
static int open_nameless(void)
{
	char name[] = "tables-XXXXXX";
	int file = open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

	if (file < 0 && (file = mkostemp(name, O_CLOEXEC)) >= 0)
		unlink(name);
	return file;
}

/* In the writer's thread. */
static void write_item(void *element, void *context)
{
	struct shelf_item *item = element;
	struct shelf *shelf = context;

	if (shelf->file < 0)
		shelf->file = open_nameless();
	item->is_written = true;
	for (size_t at = 0; at < item->size && item->is_written; at += BLOCK_SIZE) {
		ssize_t size = MIN(item->size - at, BLOCK_SIZE);

		item->is_written = pwrite(shelf->file, item->bytes + at, size,
					  place_in_file(item, at)) == size;
	}
	g_async_queue_push(shelf->answered, item);
}

static void start_writing(struct shelf *shelf, struct shelf_item *item)
{
	GArray *free_blocks = shelf->free_blocks;

	item->blocks = g_new(uint32_t, block_count(item));
	for (uint32_t i = 0; i < block_count(item); i++)
		item->blocks[i] = free_blocks->len
					  ? g_array_index(free_blocks, uint32_t, --free_blocks->len)
					  : shelf->length++;
	shelf->leaving += item->size;
	if (!shelf->writer)
		shelf->writer = g_thread_pool_new(write_item, shelf, 1, true, NULL);
	g_thread_pool_push(shelf->writer, item, NULL);
}

static void release_blocks(struct shelf_item *item)
{
	if (item->blocks)
		g_array_append_vals(item->shelf->free_blocks, item->blocks, block_count(item));
	g_clear_pointer(&item->blocks, g_free);
}

static void release_memory(struct shelf_item *item)
{
	if (item->shelf)
		item->shelf->memory -= shelf_item_memory(item);
	g_clear_pointer(&item->bytes, g_free);
}

static void free_item(struct shelf_item *item)
{
	if (item->shelf)
		item->shelf->may_move = true;
	release_blocks(item);
	release_memory(item);
	g_free(item->key);
	g_free(item);
}

static void take_answers(struct shelf *shelf)
{
	uint64_t before = shelf->memory;
	struct shelf_item *item;

	while (shelf->leaving && (item = g_async_queue_try_pop(shelf->answered))) {
		shelf->leaving -= item->size;
		if (item->is_abandoned) {
			free_item(item);
		} else if (item->is_written) {
			release_memory(item);
		} else {
			release_blocks(item);
			shelf->may_move = true;
			shelf->retry_at = clock_monotonic() + WAIT_AFTER_FAILURE;
		}
	}
	if (before - shelf->memory > SHELF_USUAL_MEMORY / 8)
		malloc_trim(0);
}

/* Of those that fit, the one with the fewest reads for its size; or NULL. */
static struct shelf_item *choose_to_move(const struct shelf *shelf)
{
	uint32_t room = shelf->capacity - shelf->length + shelf->free_blocks->len;
	struct shelf_item *best = NULL;

	HASH_FOR_EACH(struct shelf_item, item, iter, shelf->items)
		if (!item->blocks && item->size >= LEAST_TO_MOVE && block_count(item) <= room &&
		    (!best || (item->reads + 1.0) / item->size < (best->reads + 1.0) / best->size))
			best = item;
	return best;
}

void shelf_tick(struct shelf *shelf)
{
	struct shelf_item *item;

	take_answers(shelf);
	if (!shelf->may_move || clock_monotonic() < shelf->retry_at)
		return;
	shelf->may_move = false;
	while (shelf->memory - shelf->leaving > SHELF_USUAL_MEMORY &&
	       (item = choose_to_move(shelf)))
		start_writing(shelf, item);
}

char *shelf_key(const char *kind, const GByteArray *bytes)
{
	g_autofree char *checksum =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes->data, bytes->len);

	return g_strconcat(kind, checksum, NULL);
}

void *shelf_find(const struct shelf *shelf, const char *key)
{
	const struct shelf_item *item = g_hash_table_lookup(shelf->items, key);

	return item ? item->owner : NULL;
}

struct shelf_item *shelf_item_create(GByteArray *bytes)
{
	struct shelf_item *item = g_new0(struct shelf_item, 1);

	item->size = bytes->len;
	item->bytes = g_realloc(g_byte_array_free(bytes, false), MAX(item->size, 1));
	return item;
}

struct shelf_item *shelf_put(struct shelf *shelf, const char *key, GByteArray *bytes, void *owner)
{
	struct shelf_item *item = shelf_item_create(bytes);

	take_answers(shelf);
	shelf->has_refused = shelf->memory >= SHELF_MOST_MEMORY;
	if (shelf->has_refused) {
		free_item(item);
		return NULL;
	}
	item->shelf = shelf;
	item->key = g_strdup(key);
	item->owner = owner;
	g_hash_table_insert(shelf->items, item->key, item);
	shelf->memory += item->size;
	shelf->may_move = true;
	shelf_tick(shelf);
	return item;
}

void shelf_item_destroy(struct shelf_item *item)
{
	if (item->shelf)
		g_hash_table_remove(item->shelf->items, item->key);
	if (item->bytes && item->blocks)
		item->is_abandoned = true;
	else
		free_item(item);
}

size_t shelf_item_memory(const struct shelf_item *item)
{
	return item->bytes ? item->size : 0;
}

bool shelf_item_read(struct shelf_item *item, size_t at, void *out, size_t size)
{
	if (at > item->size || size > item->size - at)
		return false;
	item->reads++;
	if (item->bytes) {
		memcpy(out, item->bytes + at, size);
		return true;
	}
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, BLOCK_SIZE - (at + done) % BLOCK_SIZE);
		if (pread(item->shelf->file, (uint8_t *)out + done, part,
			  place_in_file(item, at + done)) != (ssize_t)part)
			return false;
	}
	return true;
}

uint64_t shelf_memory(const struct shelf *shelf)
{
	return shelf->memory;
}

bool shelf_is_full(const struct shelf *shelf)
{
	return shelf->has_refused && shelf->memory >= SHELF_MOST_MEMORY;
}

struct shelf *shelf_create(uint64_t disk_bytes)
{
	struct shelf *shelf = g_new0(struct shelf, 1);

	shelf->items = g_hash_table_new(g_str_hash, g_str_equal);
	shelf->file = -1;
	shelf->capacity = MIN(disk_bytes / BLOCK_SIZE, MOST_BLOCKS);
	shelf->free_blocks = g_array_new(false, false, sizeof(uint32_t));
	shelf->answered = g_async_queue_new();
	return shelf;
}

void shelf_destroy(struct shelf *shelf)
{
	if (shelf->writer)
		g_thread_pool_free(shelf->writer, false, true);
	take_answers(shelf);
	fd_close(&shelf->file);
	g_async_queue_unref(shelf->answered);
	g_array_unref(shelf->free_blocks);
	g_hash_table_unref(shelf->items);
	g_free(shelf);
}
