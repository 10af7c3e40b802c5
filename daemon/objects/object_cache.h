/*
 * Copies of hot objects, so that their code can be shown once they are gone. They are files in the
 * state directory's "objects" folder, named by the object's digest. The cache's own thread does the
 * copying, through the inspector, and the rest may be called from any thread.
 */
#pragma once

#include "ipc/packet.h"
#include "tables/file_copy.h"

/* The cache's part of --max-disk. One file may take half of that. */
#define OBJECT_CACHE_BYTES(max_disk) ((max_disk) / 4)
/* What was hot this recently is not evicted, so a cache that is too small does not churn. */
#define OBJECT_CACHE_GRACE_SECONDS 60

enum cached_part {
	CACHED_CODE,
	CACHED_DEBUG,
	CACHED_PARTS,
};

/* A file for the cache to copy, if it has room. */
struct object_offer {
	char digest[DIGEST_TEXT_SIZE];
	int envelopes[PACKET_MAX_FDS]; /* the file's, then those of candidate debug files */
	size_t count;
	struct file_stamp stamp;
	bool grows; /* it is written to, so a new copy replaces the last */
};

/* The first replaces an offer's envelopes with duplicates. The second closes those. */
void object_offer_hold(struct object_offer *offer);
void object_offer_release(struct object_offer *offer);

struct object_cache;

/* Never fails: a cache whose folder cannot be made stays empty. `inspector` must outlive it. */
struct object_cache *object_cache_create(const char *state_dir, uint64_t capacity, int inspector);
/* Abandons the copies that are not done within half a second. */
void object_cache_destroy(struct object_cache *cache);

/*
 * Copies a hot file in the background, if there is room. If there is a copy already, it becomes
 * readable only by those who may read this file too. False if too many are waiting.
 * The envelopes stay the caller's. Times are seconds on the wall clock.
 */
bool object_cache_offer(struct object_cache *cache, const struct object_offer *offer, int64_t now);
/* Notes that an object is hot. False if its code is not in the cache. Quick. */
bool object_cache_touch(struct object_cache *cache, const char *digest, int64_t now);

/*
 * Has the cache's thread check whether copies, or the whole folder, were deleted by others.
 * Returns whether it has found any since the last call.
 */
bool object_cache_review(struct object_cache *cache);

/* A descriptor for a copy, and who may read the original and when it was written; or -ENOENT. */
int object_cache_open(struct object_cache *cache, const char *digest, enum cached_part part,
		      struct file_facts *facts);

uint64_t object_cache_max_file_size(const struct object_cache *cache);
/* Whether no copy is waiting or under way. */
bool object_cache_idle(struct object_cache *cache);
