#include "tables/shelf.h"

#include <fcntl.h>
#include <malloc.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/containers.h"

/* The file is in blocks, which an item takes in any order, so it has no gaps to close. */
#define BLOCK_SIZE (8 << 10)
#define MOST_BLOCKS (1 << 20)
#define LEAST_TO_MOVE (2 * BLOCK_SIZE)
#define SHORTAGE_LASTS (300 * NS_PER_S)
#define WAIT_AFTER_FAILURE (60 * NS_PER_S)

struct shelf_item {
	struct shelf *shelf;
	char *key;
	void *owner;
	size_t size;
	uint8_t *bytes; /* NULL once it is in the file, or dropped */
	uint32_t *blocks; /* NULL unless it is in the file or on its way */
	uint64_t reads;
	int64_t read_at;
	int64_t came_at;
	bool is_wanted;
	bool is_abandoned; /* destroyed while it was being written */
	bool is_written; /* the writer's answer */
};

struct shelf {
	GHashTable *keys; /* the items that have one */
	GPtrArray *large; /* the items that are worth moving, and have not been dropped */
	uint64_t memory; /* of those */
	uint64_t leaving; /* the part of that which is being written */
	int64_t now;
	int64_t short_until;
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
	if (item->shelf && item->blocks)
		g_array_append_vals(item->shelf->free_blocks, item->blocks, block_count(item));
	g_clear_pointer(&item->blocks, g_free);
}

static void release_memory(struct shelf_item *item)
{
	if (item->shelf && item->size >= LEAST_TO_MOVE)
		item->shelf->memory -= shelf_item_memory(item);
	g_clear_pointer(&item->bytes, g_free);
}

static void free_item(struct shelf_item *item)
{
	release_blocks(item);
	release_memory(item);
	g_free(item->key);
	g_free(item);
}

static void take_answers(struct shelf *shelf)
{
	struct shelf_item *item;

	while (shelf->leaving && (item = g_async_queue_try_pop(shelf->answered))) {
		shelf->leaving -= item->size;
		if (item->is_abandoned) {
			free_item(item);
		} else if (item->is_written) {
			release_memory(item);
		} else {
			release_blocks(item);
			shelf->retry_at = shelf->now + WAIT_AFTER_FAILURE;
		}
	}
}

static uint32_t free_room(const struct shelf *shelf)
{
	return shelf->capacity - shelf->length + shelf->free_blocks->len;
}

static bool never_fits(const struct shelf_item *item)
{
	return block_count(item) > item->shelf->capacity;
}

static bool is_spared(const struct shelf_item *item)
{
	return item->shelf->memory < SHELF_MOST_MEMORY &&
	       item->shelf->now - item->came_at < SHELF_LEAST_STAY;
}

static bool may_drop(const struct shelf_item *item)
{
	return item->key && !is_spared(item) && !(item->bytes && item->blocks);
}

/* Others do not make way for an item that is soon to be dropped itself. */
static uint64_t staying_memory(const struct shelf *shelf)
{
	uint64_t staying = shelf->memory - shelf->leaving;

	if (staying > SHELF_USUAL_MEMORY)
		ARRAY_FOR_EACH(const struct shelf_item, item, i, shelf->large)
			if (never_fits(item) && is_spared(item))
				staying -= item->size;
	return staying;
}

/* Whether dropping what is in the file could let an item move there. */
static bool file_is_in_the_way(const struct shelf *shelf)
{
	uint32_t room = free_room(shelf), smallest = UINT32_MAX;

	ARRAY_FOR_EACH(const struct shelf_item, item, i, shelf->large) {
		if (!item->blocks)
			smallest = MIN(smallest, block_count(item));
		else if (may_drop(item))
			room += block_count(item);
	}
	return smallest <= room;
}

/* Of those that fit, the one with the fewest reads for its size; or NULL. */
static struct shelf_item *choose_to_move(const struct shelf *shelf)
{
	uint32_t room = free_room(shelf);
	struct shelf_item *best = NULL;

	ARRAY_FOR_EACH(struct shelf_item, item, i, shelf->large)
		if (!item->blocks && block_count(item) <= room &&
		    (!best || (item->reads + 1.0) / item->size < (best->reads + 1.0) / best->size))
			best = item;
	return best;
}

/* Of those that may go, one that has room nowhere, or else the one read longest ago; or NULL. */
static struct shelf_item *choose_to_drop(const struct shelf *shelf, bool can_move)
{
	bool from_file_too = can_move && file_is_in_the_way(shelf);
	struct shelf_item *best = NULL;

	ARRAY_FOR_EACH(struct shelf_item, item, i, shelf->large) {
		if (!may_drop(item) || (item->blocks && !from_file_too))
			continue;
		if (never_fits(item) && item->size > SHELF_FULL_MEMORY)
			return item;
		if (!best || item->read_at < best->read_at)
			best = item;
	}
	return best;
}

/* Returns whether it moved or dropped an item. */
static bool make_room(struct shelf *shelf)
{
	uint64_t staying = staying_memory(shelf);
	bool can_move = shelf->now >= shelf->retry_at;
	struct shelf_item *item =
		staying > SHELF_USUAL_MEMORY && can_move ? choose_to_move(shelf) : NULL;

	if (item) {
		start_writing(shelf, item);
		return true;
	}
	item = staying > SHELF_FULL_MEMORY ? choose_to_drop(shelf, can_move) : NULL;
	if (item) {
		g_ptr_array_remove_fast(shelf->large, item);
		release_blocks(item);
		release_memory(item);
	}
	return item;
}

void shelf_tick(struct shelf *shelf, int64_t now)
{
	uint64_t before = shelf->memory;

	shelf->now = now;
	take_answers(shelf);
	while (make_room(shelf))
		continue;
	if (before - shelf->memory > SHELF_USUAL_MEMORY / 8)
		malloc_trim(0);
}

char *shelf_key(const char *kind, const GByteArray *bytes)
{
	g_autofree char *checksum =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, bytes->data, bytes->len);

	return g_strconcat(kind, checksum, NULL);
}

void *shelf_find(const struct shelf *shelf, const char *key)
{
	const struct shelf_item *item = g_hash_table_lookup(shelf->keys, key);

	return item ? item->owner : NULL;
}

static void take_bytes(struct shelf_item *item, GByteArray *bytes)
{
	struct shelf *shelf = item->shelf;

	item->size = bytes->len;
	item->bytes = g_realloc(g_byte_array_free(bytes, false), MAX(item->size, 1));
	item->is_wanted = false;
	if (!shelf || item->size < LEAST_TO_MOVE)
		return;
	item->came_at = item->read_at = shelf->now;
	shelf->memory += item->size;
	g_ptr_array_add(shelf->large, item);
}

struct shelf_item *shelf_item_create(GByteArray *bytes)
{
	struct shelf_item *item = g_new0(struct shelf_item, 1);

	take_bytes(item, bytes);
	return item;
}

static bool has_room(struct shelf *shelf)
{
	shelf_tick(shelf, shelf->now);
	if (shelf->memory >= SHELF_MOST_MEMORY)
		shelf->short_until = shelf->now + SHORTAGE_LASTS;
	return shelf->memory < SHELF_MOST_MEMORY;
}

struct shelf_item *shelf_put(struct shelf *shelf, const char *key, GByteArray *bytes, void *owner)
{
	struct shelf_item *item;

	if (!has_room(shelf)) {
		g_byte_array_unref(bytes);
		return NULL;
	}
	item = g_new(struct shelf_item, 1);
	*item = (struct shelf_item){ .shelf = shelf, .key = g_strdup(key), .owner = owner };
	if (key)
		g_hash_table_insert(shelf->keys, item->key, item);
	take_bytes(item, bytes);
	return item;
}

void shelf_item_restore(struct shelf_item *item, GByteArray *bytes)
{
	if (!item->bytes && !item->blocks && has_room(item->shelf))
		take_bytes(item, g_byte_array_ref(bytes));
}

void shelf_item_destroy(struct shelf_item *item)
{
	if (item->key)
		g_hash_table_remove(item->shelf->keys, item->key);
	if (item->shelf)
		g_ptr_array_remove_fast(item->shelf->large, item);
	if (item->bytes && item->blocks)
		item->is_abandoned = true;
	else
		free_item(item);
}

bool shelf_item_is_wanted(const struct shelf_item *item)
{
	return item->is_wanted;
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
	if (item->shelf)
		item->read_at = item->shelf->now;
	if (!item->shelf || item->bytes) {
		memcpy(out, item->bytes + at, size);
		return true;
	}
	if (!item->blocks) {
		item->is_wanted = true;
		item->shelf->short_until = item->shelf->now + SHORTAGE_LASTS;
		return false;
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

bool shelf_is_short(const struct shelf *shelf)
{
	return shelf->now < shelf->short_until;
}

struct shelf *shelf_create(uint64_t disk_bytes)
{
	struct shelf *shelf = g_new0(struct shelf, 1);

	shelf->keys = g_hash_table_new(g_str_hash, g_str_equal);
	shelf->large = g_ptr_array_new();
	shelf->now = clock_monotonic();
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
	g_ptr_array_unref(shelf->large);
	g_hash_table_unref(shelf->keys);
	g_free(shelf);
}
