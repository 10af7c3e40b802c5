/*
 * The object cache's files, and an index of them in memory. Any thread may read or touch an entry.
 * A thread that changes the folder holds a lock for that, which keeps none of those waiting.
 */
#pragma once

#include "common/error.h"
#include "objects/object_cache.h"

struct object_folder;

/* Indexes the copies in `path`, and removes whatever else is there. */
struct object_folder *object_folder_create(const char *path, uint64_t capacity);
void object_folder_destroy(struct object_folder *folder);

bool object_folder_has(struct object_folder *folder, const char *digest, enum cached_part part);
/* Who may read a part that it has. */
struct file_access object_folder_access(struct object_folder *folder, const char *digest,
					enum cached_part part);
int object_folder_open(struct object_folder *folder, const char *digest, enum cached_part part,
		       struct file_facts *facts);
/* Returns whether it is time for object_folder_save_time(). */
bool object_folder_touch(struct object_folder *folder, const char *digest, int64_t now);

/* These remember object_cache_setback()'s reasons, for a bounded number of objects. NULL clears. */
void object_folder_note_setback(struct object_folder *folder, const char *digest,
				enum cached_part part, const char *reason);
char *object_folder_setback(struct object_folder *folder, const char *digest,
			    enum cached_part part);

/* The rest change the folder, and must be called between these two. */
void object_folder_lock(struct object_folder *folder);
void object_folder_unlock(struct object_folder *folder);

/*
 * If others have changed the folder, makes it again if need be and indexes what it now holds.
 * Returns whether copies have gone.
 */
bool object_folder_review(struct object_folder *folder);

/* Makes room for a whole copy, and returns a new file to write it to; or a negative errno. */
int object_folder_begin(struct object_folder *folder, uint64_t size, int64_t now);
/* One of these must follow. A copy that replaces another keeps the permissions of that one. */
void object_folder_commit(struct object_folder *folder, const char *digest, enum cached_part part,
			  const struct file_facts *facts, int64_t now);
void object_folder_abandon(struct object_folder *folder);

/* Adds an empty excerpt, unless there is one. */
int object_folder_start_excerpt(struct object_folder *folder, const char *digest,
				enum cached_part part, struct file_facts facts, int64_t now,
				struct error *why);
/* Replaces whatever an excerpt holds from `position` on. */
int object_folder_append(struct object_folder *folder, const char *digest, enum cached_part part,
			 uint64_t position, const GByteArray *records, int64_t now,
			 struct error *why);

/* Deletes a part, if it has it, and forgets its setback. */
void object_folder_remove(struct object_folder *folder, const char *digest, enum cached_part part);
/* Restricts a copy to those whom `access` also allows. */
void object_folder_narrow(struct object_folder *folder, const char *digest, enum cached_part part,
			  struct file_access access);
/* Writes to disk when the object was last hot. */
void object_folder_save_time(struct object_folder *folder, const char *digest);
