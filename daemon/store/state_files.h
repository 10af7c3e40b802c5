/* What a state directory holds. */
#pragma once

#include <stdbool.h>

#define STORE_FILE "cachemon.db"
#define OBJECTS_FOLDER "objects"
#define DEBUGINFOD_FOLDER "debuginfod"

/* Whether the daemon makes an entry of this name in it. */
bool state_files_include(const char *name);

/* 1 if the directory is a daemon's or is empty, 0 if it is not, or a negative errno. */
int state_files_recognise(int directory);

/* Makes a cache's folder if it can. A link in its place is removed, as is an empty one of root's.
 */
void state_files_make_cache(const char *path);

/* A directory's names, which the caller frees; NULL with errno set if it cannot be read. */
char **state_files_list(int directory);
