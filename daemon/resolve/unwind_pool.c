/* The pool is in slots. Heads fill it from the bottom, and chunks from the top. */
#include "resolve/unwind_pool.h"

#include <string.h>

#include "common/containers.h"
#include "ipc/packet.h"
#include "ipc/unwind_store.h"
#include "tables/unwind_table.h"

#define SLOT_WORDS 512
/* A table as small as this has no chunks: all of it counts as its head. */
#define MOST_WORDS_WHOLE (8 * SLOT_WORDS)
/* Reusing words empties BPF's caches of rules, so room is made for several chunks at once. */
#define EVICTED_TOGETHER 32
/* A directory grows with the span of a file's code, so a few sparse files could fill the pool. */
#define LARGEST_DIRECTORIES_IN_POOL 16
#define NO_CHUNK UINT32_MAX

/* Pages that follow each other. The array of them ends with one that marks the table's end. */
struct chunk {
	uint32_t page; /* the first one's entry in the directory */
	uint32_t word; /* where that page is in the table */
	uint32_t slot; /* 0 if it is not loaded */
	bool is_awaited; /* it was missed while the shelf did not have the table */
};

struct slot {
	struct pooled_table *table; /* NULL if it is free */
	uint32_t chunk; /* NO_CHUNK for a head */
	int64_t missed; /* when BPF asked for it; 0 if it never has */
};

/* What it would cost to take a slot, from the least. */
enum worth {
	WORTH_NOTHING,
	WORTH_IDLE, /* its table is not being sampled */
	WORTH_UNASKED, /* it was loaded in case it was needed */
	WORTH_OLD, /* it was needed some time ago */
	WORTH_KEEPING,
};

struct unwind_pool {
	struct unwind_pool_calls calls;
	struct slot *slots; /* the first is never used */
	uint32_t slot_count;
	/* For each worth: where the search goes on from, and until when it is bound to fail. */
	uint32_t hands[WORTH_KEEPING];
	int64_t exhausted_until[WORTH_KEEPING];
	int64_t crowded_until; /* chunks of running code have had to go lately */
	bool has_freed; /* since BPF was last told that words are reused */
	GByteArray *message;
};

static uint32_t slots_for(uint32_t words)
{
	return (words + SLOT_WORDS - 1) / SLOT_WORDS;
}

static struct chunk *chunk_at(const struct pooled_table *table, uint32_t index)
{
	return &g_array_index(table->chunks, struct chunk, index);
}

static uint32_t chunk_words(const struct chunk *chunk)
{
	return chunk[1].word - chunk->word;
}

/* Ends the last chunk before the page that would take it past a slot. */
static void add_page(GArray *chunks, struct chunk page, uint32_t end)
{
	if (!chunks->len ||
	    end - g_array_index(chunks, struct chunk, chunks->len - 1).word > SLOT_WORDS)
		g_array_append_val(chunks, page);
}

void unwind_pool_init_table(struct pooled_table *table, const uint32_t *words, uint32_t count)
{
	const struct unwind_header *header = (const void *)words;
	struct chunk last = { 0 };

	table->first_page = header->first_page;
	table->page_count = header->page_count;
	table->directory = header->directory;
	table->head_words =
		count > MOST_WORDS_WHOLE ? header->directory + header->page_count : count;
	table->chunks = g_array_new(false, false, sizeof(struct chunk));
	for (uint32_t page = 0; page < header->page_count; page++) {
		uint32_t word = words[header->directory + page] >> UNWIND_COUNT_BITS;

		if (word < table->head_words)
			continue;
		if (last.word)
			add_page(table->chunks, last, word);
		last = (struct chunk){ .page = page, .word = word };
	}
	if (last.word)
		add_page(table->chunks, last, count);
	g_array_append_vals(table->chunks,
			    &(struct chunk){ .page = header->page_count, .word = count }, 1);
}

static void flush(struct unwind_pool *pool)
{
	if (pool->message->len)
		pool->calls.store(pool->calls.context, pool->message->data, pool->message->len);
	g_byte_array_set_size(pool->message, 0);
}

static void store(struct unwind_pool *pool, uint32_t at, const uint32_t *words, uint32_t count,
		  bool overwrites)
{
	const uint32_t most = (PACKET_MAX_SIZE - sizeof(struct unwind_store)) / sizeof(*words);

	for (uint32_t done = 0; done < count; done += most) {
		struct unwind_store part = { at + done, MIN(count - done, most),
					     overwrites && !done };

		if (pool->message->len + sizeof(part) + part.count * sizeof(*words) >
		    PACKET_MAX_SIZE)
			flush(pool);
		wire_put_bytes(pool->message, &part, sizeof(part));
		wire_put_bytes(pool->message, words + done, part.count * sizeof(*words));
	}
}

/* The caller frees them. NULL if the shelf has dropped the table, or the disk fails. */
static uint32_t *read_words(const struct pooled_table *table, uint32_t at, uint32_t count)
{
	g_autofree uint32_t *words = g_new(uint32_t, count);

	if (!shelf_item_read(table->item, at * sizeof(*words), words, count * sizeof(*words)))
		return NULL;
	return g_steal_pointer(&words);
}

static void fill_slots(struct unwind_pool *pool, uint32_t first, struct slot owner,
		       const uint32_t *words, uint32_t count)
{
	for (uint32_t i = 0; i < slots_for(count); i++)
		pool->slots[first + i] = owner;
	store(pool, first * SLOT_WORDS, words, count, pool->has_freed);
	pool->has_freed = false;
}

static void free_slots(struct unwind_pool *pool, uint32_t first, uint32_t words)
{
	memset(&pool->slots[first], 0, slots_for(words) * sizeof(struct slot));
	pool->exhausted_until[WORTH_NOTHING] = 0;
	pool->has_freed = true;
}

/* Makes the directory's entries point to where the table's `word` is now. */
static void move_entries(uint32_t *entries, uint32_t count, uint32_t word, uint32_t place)
{
	for (uint32_t i = 0; i < count; i++)
		if (entries[i] != UNWIND_PAGE_EMPTY)
			entries[i] = place ? entries[i] + ((place - word) << UNWIND_COUNT_BITS)
					   : UNWIND_PAGE_MISSING;
}

/* Tells BPF where a chunk is, or that it is missing. */
static void store_entries(struct unwind_pool *pool, const struct pooled_table *table,
			  const struct chunk *chunk)
{
	uint32_t at = table->directory + chunk->page, count = chunk[1].page - chunk->page;
	g_autofree uint32_t *entries = chunk->slot ? read_words(table, at, count) : NULL;

	if (entries) {
		move_entries(entries, count, chunk->word, chunk->slot * SLOT_WORDS);
	} else {
		entries = g_new(uint32_t, count);
		for (uint32_t i = 0; i < count; i++)
			entries[i] = UNWIND_PAGE_MISSING;
	}
	store(pool, table->start + at, entries, count, false);
}

static void unload(struct unwind_pool *pool, struct pooled_table *table)
{
	STRUCTS_FOR_EACH(struct chunk, chunk, i, table->chunks) {
		if (chunk->slot)
			free_slots(pool, chunk->slot, chunk_words(chunk));
		chunk->slot = 0;
	}
	if (table->start)
		free_slots(pool, table->start / SLOT_WORDS, table->head_words);
	table->start = 0;
}

static void evict(struct unwind_pool *pool, uint32_t first, uint32_t count)
{
	for (const struct slot *slot = &pool->slots[first]; count--; slot++) {
		struct pooled_table *table = slot->table;

		if (table && slot->chunk == NO_CHUNK) {
			pool->calls.evicted(pool->calls.context, table);
			unload(pool, table);
		} else if (table) {
			struct chunk *chunk = chunk_at(table, slot->chunk);

			free_slots(pool, chunk->slot, chunk_words(chunk));
			chunk->slot = 0;
			store_entries(pool, table, chunk);
		}
	}
}

static bool is_idle(const struct pooled_table *table, int64_t now)
{
	return !table->pinned && now - table->used > UNWIND_POOL_PATIENCE;
}

/* To a chunk. BPF does not say which chunks it finds, so one that is in use may go, and return. */
static enum worth worth_of(const struct slot *slot, int64_t now)
{
	if (!slot->table)
		return WORTH_NOTHING;
	if (slot->chunk == NO_CHUNK)
		return WORTH_KEEPING;
	if (is_idle(slot->table, now))
		return WORTH_IDLE;
	if (!slot->missed)
		return WORTH_UNASKED;
	return now - slot->missed > UNWIND_POOL_PATIENCE ? WORTH_OLD : WORTH_KEEPING;
}

/* Frees `count` slots in a row that are worth no more than `most`. Returns the first, or 0. */
static uint32_t take_slots(struct unwind_pool *pool, uint32_t count, enum worth most, int64_t now)
{
	uint32_t *hand = &pool->hands[most];
	uint32_t run = 0;

	if (now < pool->exhausted_until[most])
		return 0;
	for (uint32_t step = 0; step < pool->slot_count + count && run < count; step++) {
		if (*hand <= 1) {
			*hand = pool->slot_count;
			run = 0;
		}
		run = worth_of(&pool->slots[--*hand], now) <= most ? run + 1 : 0;
	}
	if (run < count) {
		if (count == 1)
			pool->exhausted_until[most] = now + NS_PER_S;
		return 0;
	}
	if (most > WORTH_IDLE)
		pool->crowded_until = now + UNWIND_POOL_PATIENCE;
	evict(pool, *hand, count);
	for (uint32_t i = 1; i < EVICTED_TOGETHER && i < *hand; i++)
		if (worth_of(&pool->slots[*hand - i], now) <= most)
			evict(pool, *hand - i, 1);
	return *hand;
}

/* Takes the cheapest room that is worth no more than `most`. Returns whether there was any. */
static bool load_chunk(struct unwind_pool *pool, struct slot owner, enum worth most, int64_t now)
{
	struct chunk *chunk = chunk_at(owner.table, owner.chunk);
	g_autofree uint32_t *words = read_words(owner.table, chunk->word, chunk_words(chunk));
	uint32_t slot = 0;

	chunk->is_awaited = !words && owner.missed;
	for (enum worth worth = WORTH_NOTHING; words && worth <= most && !slot; worth++)
		slot = take_slots(pool, slots_for(chunk_words(chunk)), worth, now);
	if (!slot)
		return false;
	chunk->slot = slot;
	fill_slots(pool, slot, owner, words, chunk_words(chunk));
	store_entries(pool, owner.table, chunk);
	return true;
}

/* Returns whether all of the table is in. */
static bool load_chunks_that_fit(struct unwind_pool *pool, struct pooled_table *table, int64_t now)
{
	for (uint32_t i = 0; i + 1 < table->chunks->len; i++)
		if (!chunk_at(table, i)->slot &&
		    !load_chunk(pool, (struct slot){ table, i, 0 }, WORTH_IDLE, now))
			return false;
	return true;
}

/* The lowest room for a head, or 0. Any chunk gives way, but a quarter of the pool is theirs. */
static uint32_t find_head_room(const struct unwind_pool *pool, uint32_t count, bool evicts_idle,
			       int64_t now)
{
	for (uint32_t i = 1, run = 0; i < pool->slot_count / 4 * 3; i++) {
		const struct slot *slot = &pool->slots[i];
		bool stays = slot->table && slot->chunk == NO_CHUNK &&
			     !(evicts_idle && is_idle(slot->table, now));

		run = stays ? 0 : run + 1;
		if (run == count)
			return i + 1 - count;
	}
	return 0;
}

/* Idle heads are left alone only while that takes nothing from code that may be running. */
static uint32_t take_head_room(struct unwind_pool *pool, uint32_t count, int64_t now)
{
	uint32_t first = find_head_room(pool, count, false, now);

	for (uint32_t i = 0; first && i < count; i++)
		if (worth_of(&pool->slots[first + i], now) > WORTH_IDLE)
			first = 0;
	first = first ?: find_head_room(pool, count, true, now);
	if (first)
		evict(pool, first, count);
	return first;
}

static bool load_head(struct unwind_pool *pool, struct pooled_table *table, int64_t now)
{
	g_autofree uint32_t *words = read_words(table, 0, table->head_words);
	uint32_t slot = words ? take_head_room(pool, slots_for(table->head_words), now) : 0;

	if (!slot)
		return false;
	table->start = slot * SLOT_WORDS;
	move_entries(words + table->directory, table->page_count, 0,
		     table->chunks->len > 1 ? 0 : table->start);
	fill_slots(pool, slot, (struct slot){ table, NO_CHUNK, 0 }, words, table->head_words);
	return true;
}

bool unwind_pool_load(struct unwind_pool *pool, struct pooled_table *table, int64_t now)
{
	table->used = now;
	if (slots_for(table->page_count) > pool->slot_count / LARGEST_DIRECTORIES_IN_POOL)
		return false;
	if (!table->start && load_head(pool, table, now))
		load_chunks_that_fit(pool, table, now);
	for (uint32_t i = 0; table->start && i < table->chunks->len; i++)
		if (chunk_at(table, i)->is_awaited)
			load_chunk(pool, (struct slot){ table, i, now }, WORTH_OLD, now);
	flush(pool);
	return table->start;
}

static bool starts_by(const void *chunks, size_t index, uint64_t page)
{
	return ((const struct chunk *)chunks)[index].page <= page;
}

bool unwind_pool_take_miss(struct unwind_pool *pool, uint64_t start, uint64_t page, int64_t now)
{
	struct pooled_table *table = start / SLOT_WORDS < pool->slot_count
					     ? pool->slots[start / SLOT_WORDS].table
					     : NULL;
	bool is_crowded;
	size_t after;

	if (!table || table->start != start)
		return false;
	table->used = now;
	after = search_sorted(table->chunks->data, table->chunks->len, page - table->first_page,
			      starts_by);
	if (!after || after == table->chunks->len || chunk_at(table, after - 1)->slot)
		return false;
	load_chunk(pool, (struct slot){ table, after - 1, now }, WORTH_OLD, now);
	/* In a crowded pool, the room that has been made is kept for the next misses. */
	is_crowded = !shelf_item_is_wanted(table->item) &&
		     (now < pool->crowded_until || !load_chunks_that_fit(pool, table, now));
	flush(pool);
	return is_crowded;
}

void unwind_pool_clear_table(struct unwind_pool *pool, struct pooled_table *table)
{
	unload(pool, table);
	g_array_unref(table->chunks);
}

struct unwind_pool *unwind_pool_create(uint32_t words, struct unwind_pool_calls calls)
{
	struct unwind_pool *pool = g_new0(struct unwind_pool, 1);

	pool->calls = calls;
	pool->slot_count = words / SLOT_WORDS;
	pool->slots = g_new0(struct slot, pool->slot_count);
	pool->message = g_byte_array_new();
	return pool;
}

void unwind_pool_destroy(struct unwind_pool *pool)
{
	g_byte_array_unref(pool->message);
	g_free(pool->slots);
	g_free(pool);
}
