/*
 * The state directory: what it holds, where it is and the disk under it. It is the server's working
 * directory, and stays so if it is deleted or moved. A `struct state_dir` is one thread's; the
 * functions that take none are for any thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

#define STORE_FILE "cachemon.db"
#define SET_ASIDE_PREFIX STORE_FILE ".corrupt-"
#define OBJECTS_FOLDER "objects"
#define DEBUGINFOD_FOLDER "debuginfod"

/* Whether the daemon makes an entry of this name in it. */
bool state_dir_is_own_name(const char *name);
/* 1 if the directory is a daemon's or is empty, 0 if it is not, or a negative errno. */
int state_dir_recognise(int directory);
/* Makes a cache's folder if it can, replacing a link or an empty folder that it may not write. */
void state_dir_make_cache(const char *path);
/* A directory's names, which the caller frees; NULL with errno set if it cannot be read. */
char **state_dir_list(int directory);

struct state_dir {
	char *path; /* where it was at the start; NULL if that is unknown */
	int lock; /* on one that was made again, else -1. The collector locks the first */
};

enum state_dir_location {
	STATE_DIR_IN_PLACE,
	STATE_DIR_MOVED,
	STATE_DIR_DELETED,
};

void state_dir_init(struct state_dir *dir);
void state_dir_clear(struct state_dir *dir);

enum state_dir_location state_dir_locate(const struct state_dir *dir);
/* Makes or finds a directory of our own at its path, and returns it locked; or -1. */
int state_dir_make_again(const struct state_dir *dir);
/* Makes that the working directory, and takes over its descriptor. */
void state_dir_enter(struct state_dir *dir, int directory);
/* Whether it or a cache in it needs an operator. If so, gives the cause and the remedy. */
bool state_dir_has_problem(const struct state_dir *dir, struct error *error);

enum disk_state {
	DISK_WRITABLE,
	DISK_FULL,
	DISK_READ_ONLY,
};

enum disk_state state_dir_disk(void);
/* Whether the disk is read-only and the database's log is empty, so that no lock is needed. */
bool state_dir_is_immutable(void);
/* The size of the entries of `folder` whose names have this prefix, with all that is in them. */
uint64_t state_dir_bytes(const char *folder, const char *prefix);
