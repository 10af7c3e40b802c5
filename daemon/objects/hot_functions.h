/*
 * Which of one file's sampled functions its excerpts still lack, and when it is worth a pass to add
 * them. Times are on the monotonic clock.
 */
#pragma once

#include "model/code.h"
#include "objects/object_cache.h"

/* A file or a function is hot with this many samples. */
#define HOT_SAMPLES 5

struct hot_functions;

struct hot_functions *hot_functions_create(int64_t now);
void hot_functions_destroy(struct hot_functions *functions);

/* Quick. */
void hot_functions_count(struct hot_functions *functions, const struct symbol *symbol,
			 int64_t samples);

/* Takes in the outcome of the last pass, and returns whether that is still under way. */
bool hot_functions_are_being_added(struct hot_functions *functions);
bool hot_functions_lack_a_hot_one(const struct hot_functions *functions);
/* `last_chance` is whether the file is about to be closed. */
bool hot_functions_are_due(const struct hot_functions *functions, bool last_chance, int64_t now);
/* A pass for object_cache_add(), which lasts until it is done. */
struct excerpt_pass *hot_functions_start_pass(struct hot_functions *functions, bool last_chance,
					      int64_t now);
