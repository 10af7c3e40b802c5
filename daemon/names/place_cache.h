/*
 * Remembers which symbol each stretch of a file's code lies in, so that a frame is searched for
 * once. It holds no references: a file takes a new id whenever it drops its symbols.
 */
#pragma once

#include "model/code.h"
#include "tables/symbol_table.h"

struct place_cache *place_cache_create(void);
void place_cache_destroy(struct place_cache *cache);

uint64_t place_cache_new_id(struct place_cache *cache);
/* NULL if it is not known. */
struct symbol *place_cache_find(const struct place_cache *cache, uint64_t id, uint64_t offset);
/* `symbol` is the answer for all of `extent`. Nothing is added unless that holds `offset`. */
void place_cache_add(struct place_cache *cache, uint64_t id, uint64_t offset,
		     struct code_extent extent, struct symbol *symbol);
/* Call every few seconds. It starts small, since on a small host each page of it is a TLB miss. */
void place_cache_grow_if_busy(struct place_cache *cache);
