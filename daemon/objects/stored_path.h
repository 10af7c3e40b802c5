/*
 * Opens a path from the history, with the server's own rights. A filesystem may never answer, so
 * threads set aside for it do the opening, and a query only waits for them.
 */
#pragma once

#include "tables/file_copy.h"

struct path_opener;

struct path_opener *path_opener_create(void);
void path_opener_destroy(struct path_opener *opener);

/* An envelope with that regular file, or a negative errno. Any thread but the event loop's. */
int stored_path_open(struct path_opener *opener, const char *path, struct file_facts *facts);
