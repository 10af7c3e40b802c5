/*
 * Decides which files go into the object cache. A file is first opened before its samples have
 * been counted, so it is held for a second or two, to see whether it turns out to be hot.
 */
#pragma once

#include "model/batch.h"
#include "objects/object_cache.h"

struct keeper;

/* `cache` must outlive it. */
struct keeper *keeper_create(struct object_cache *cache);
void keeper_destroy(struct keeper *keeper);

/* A file that has just been opened. The envelopes stay the caller's, here and below. */
void keeper_hold(struct keeper *keeper, const struct object_offer *file);
/* Whether a file that was let go has since become hot, so that it is worth opening again. */
bool keeper_misses(const struct keeper *keeper, const char *digest, uint64_t size);

/* A process's jitdump is held for as long as it is followed, and copied again as it grows. */
void keeper_follow_jit(struct keeper *keeper, uint64_t image, int envelope);
void keeper_jit_reached(struct keeper *keeper, uint64_t image, uint64_t size);
void keeper_drop_jit(struct keeper *keeper, uint64_t image);
void keeper_count_jit(struct keeper *keeper, uint64_t image, const struct process *process,
		      uint64_t samples);

/* Counts a finished batch, copies what is hot and lets go of what is not. */
void keeper_tick(struct keeper *keeper, const struct batch *batch);
