/*
 * Keeps BPF supplied with the unwind tables of the files that it samples. A table is derived once
 * for each version of an inode, and stored once however many files have it. The server keeps no
 * copy: to get an evicted table back, it has BPF announce the file again.
 */
#pragma once

#include "names/files.h"

struct unwind_cache;

/* `files` tells when each file was last sampled, and must outlive the result. */
struct unwind_cache *unwind_cache_create(const struct resolver_context *shared,
					 const struct files *files);
void unwind_cache_destroy(struct unwind_cache *cache);

/* MESSAGE_FILE_SEEN and MESSAGE_FILE_OPENED. The envelope stays in the packet. */
void unwind_cache_take_message(struct unwind_cache *cache, const struct packet *packet);
/* Asks again for what is sampled and has no table, and lets go of files that are forgotten. */
void unwind_cache_tick(struct unwind_cache *cache);
