/*
 * Copies of hot objects, so that their code can be shown once they are gone. They are files in the
 * state directory's "objects" folder, named by the object's digest. The cache's own thread does the
 * copying, through the inspector, and the rest may be called from any thread.
 */
#pragma once

#include "base/error.h"
#include "model/file_copy.h"

/* The cache's part of --max-disk. One file may take half of that. */
#define OBJECT_CACHE_BYTES(max_disk) ((max_disk) / 4)
/* What was hot this recently is not evicted, so a cache that is too small does not churn. */
#define OBJECT_CACHE_GRACE_SECONDS 60

enum object_part {
	OBJECT_CODE,
	OBJECT_DEBUG,
	OBJECT_PARTS,
};

struct object_offer {
	const char *digest;
	enum object_part part;
	int envelope; /* stays the caller's */
	struct file_stamp stamp;
	int64_t now; /* seconds, on the wall clock */
};

struct object_cache;

/* Never fails: a cache whose folder cannot be made stays empty. `inspector` must outlive it. */
struct object_cache *object_cache_create(const char *state_dir, uint64_t capacity, int inspector);
/* Abandons the copies that are not done. */
void object_cache_destroy(struct object_cache *cache);

/*
 * Copies a hot file in the background, if there is room. If there is a copy already, it becomes
 * readable only by those who may read this file too. False if too many are waiting.
 */
bool object_cache_offer(struct object_cache *cache, const struct object_offer *offer);
/* Notes that an object is hot. False if its code is not in the cache. Quick. */
bool object_cache_touch(struct object_cache *cache, const char *digest, int64_t now);

/* A descriptor for a copy, and who may read the original; or -ENOENT. */
int object_cache_open(struct object_cache *cache, const char *digest, enum object_part part,
		      struct file_access *access);

uint64_t object_cache_bytes(struct object_cache *cache);
/* Whether no copy is waiting or under way. */
bool object_cache_idle(struct object_cache *cache);
