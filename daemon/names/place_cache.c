#include "names/place_cache.h"

#include <stdlib.h>
#include <string.h>

#include "common/containers.h"

#define STRETCH_BITS 8
#define STRETCH_MASK ((1 << STRETCH_BITS) - 1)
#define FIRST_SETS (1 << 10)
#define MOST_SETS (1 << 16)
/* So that a set is one cache line. */
#define WAYS 3

struct set {
	_Alignas(64) struct symbol *symbols[WAYS];
	uint64_t keys[WAYS]; /* a file's id above the stretch's number; 0 for none */
	uint8_t firsts[WAYS]; /* the symbol's first and last bytes within the stretch */
	uint8_t lasts[WAYS];
	uint8_t next_way;
};

struct place_cache {
	struct set *sets;
	uint32_t count;
	uint32_t added; /* lately */
	uint64_t last_id;
};

static void make_sets(struct place_cache *cache, uint32_t count)
{
	free(cache->sets);
	cache->sets = aligned_alloc(sizeof(struct set), count * sizeof(struct set));
	g_assert(cache->sets);
	memset(cache->sets, 0, count * sizeof(struct set));
	cache->count = count;
}

struct place_cache *place_cache_create(void)
{
	struct place_cache *cache = g_new0(struct place_cache, 1);

	make_sets(cache, FIRST_SETS);
	return cache;
}

void place_cache_destroy(struct place_cache *cache)
{
	free(cache->sets);
	g_free(cache);
}

uint64_t place_cache_new_id(struct place_cache *cache)
{
	return ++cache->last_id;
}

/* For an offset of up to 32 bits. */
static uint64_t key_of(uint64_t id, uint64_t offset)
{
	return id << (32 - STRETCH_BITS) | offset >> STRETCH_BITS;
}

static struct set *set_of(const struct place_cache *cache, uint64_t key)
{
	return &cache->sets[hash_mix(0, key) & (cache->count - 1)];
}

struct symbol *place_cache_find(const struct place_cache *cache, uint64_t id, uint64_t offset)
{
	uint64_t key = key_of(id, offset), within = offset & STRETCH_MASK;
	const struct set *set = set_of(cache, key);

	for (int way = 0; way < WAYS && offset <= UINT32_MAX; way++)
		if (set->keys[way] == key && within >= set->firsts[way] &&
		    within <= set->lasts[way])
			return set->symbols[way];
	return NULL;
}

void place_cache_add(struct place_cache *cache, uint64_t id, uint64_t offset,
		     struct code_extent extent, struct symbol *symbol)
{
	uint64_t key = key_of(id, offset), start = offset & ~(uint64_t)STRETCH_MASK;
	struct set *set = set_of(cache, key);
	int way = set->next_way;

	if (offset > UINT32_MAX || offset < extent.start || offset >= extent.end)
		return;
	set->next_way = (way + 1) % WAYS;
	set->symbols[way] = symbol;
	set->keys[way] = key;
	set->firsts[way] = MAX(extent.start, start) - start;
	set->lasts[way] = MIN(extent.end - 1 - start, STRETCH_MASK);
	cache->added++;
}

void place_cache_grow_if_busy(struct place_cache *cache)
{
	if (cache->added > cache->count / 4 && cache->count < MOST_SETS)
		make_sets(cache, 2 * cache->count);
	cache->added = 0;
}
