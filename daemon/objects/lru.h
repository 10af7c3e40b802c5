/* How both cache folders are listed and measured, and which of their entries are evicted first. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct lru_entry {
	char *name;
	int64_t used; /* on the wall clock; on disk, it is the time of modification */
	uint64_t bytes;
	bool is_file; /* a regular one */
};

/* The room that a file of this size counts for. */
uint64_t lru_bytes(uint64_t size);

/* An array of struct lru_entry, which owns the names. Empty if the folder cannot be read. */
GArray *lru_list(int folder);

/*
 * Cuts `entries` down to the least recently used that together free `needed` bytes. If even all of
 * them would not, it leaves none and returns false.
 */
bool lru_choose_evictions(GArray *entries, uint64_t needed);
