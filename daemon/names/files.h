/* Names for places in mapped files and in the vDSO. */
#pragma once

#include "names/source.h"

struct files;

struct files *files_create(const struct resolver_context *shared);
void files_destroy(struct files *files);

/* MESSAGE_FILE_SEEN, MESSAGE_FILE_OPENED and MESSAGE_DEBUG_FILES. */
void files_take_message(struct files *files, struct packet *packet);
/* Retries what failed, and lets go of what is no longer sampled. */
void files_tick(struct files *files);

/* When a file was last seen or named, on the monotonic clock; 0 once it has been let go. */
int64_t files_last_used(const struct files *files, uint64_t id);
bool files_are_being_read(const struct files *files);

/* Rises whenever a place may have a better name. */
uint64_t files_generation(const struct files *files);
/*
 * The symbol at a place, which lasts until the next message or tick; NULL if not even the file's
 * path is known. Adds to `doubts`.
 */
struct symbol *files_name(struct files *files, struct place place, unsigned int *doubts);
