/*
 * Decides what lies where in BPF's pool. A table's head is there in one piece, and its pages come
 * and go in chunks of about 2 KB. While there is room they are all loaded. After that a chunk is
 * loaded when BPF misses it, in the place of one that is less wanted.
 */
#pragma once

#include "common/clock.h"
#include "tables/shelf.h"

/* A table that is not sampled for this long gives way, as does a chunk this long after its miss. */
#define UNWIND_POOL_PATIENCE (10 * NS_PER_S)

struct unwind_pool;

/* A valid table, which may or may not be in the pool. */
struct pooled_table {
	struct shelf_item *item; /* the caller sets these three */
	int64_t used;
	bool pinned; /* its head is never evicted */

	uint32_t start; /* of its head in the pool; 0 if it is not there */
	uint32_t first_page;
	uint32_t page_count;
	uint32_t directory;
	uint32_t head_words;
	GArray *chunks;
};

struct unwind_pool_calls {
	/* Sends a MESSAGE_UNWIND_STORE. */
	void (*store)(void *context, const void *message, size_t size);
	/* Must have BPF forget where this table's head is, before any later store. */
	void (*evicted)(void *context, struct pooled_table *table);
	void *context;
};

struct unwind_pool *unwind_pool_create(uint32_t words, struct unwind_pool_calls calls);
/* Every table must have been cleared. */
void unwind_pool_destroy(struct unwind_pool *pool);

void unwind_pool_init_table(struct pooled_table *table, const uint32_t *words, uint32_t count);
/* BPF must have forgotten it. Its item stays the caller's. */
void unwind_pool_clear_table(struct unwind_pool *pool, struct pooled_table *table);

/*
 * Loads its head if that is not there, with what else there is room for, and what was missed while
 * the shelf did not have it. False if it is not in. One whose directory would take over a sixteenth
 * of the pool never is.
 */
bool unwind_pool_load(struct unwind_pool *pool, struct pooled_table *table, int64_t now);
/* Answers a miss, whose numbers may be stale. Returns whether it came of a want of room in the
 * pool. */
bool unwind_pool_take_miss(struct unwind_pool *pool, uint64_t start, uint64_t page, int64_t now);
