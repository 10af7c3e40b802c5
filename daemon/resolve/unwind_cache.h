/*
 * Keeps BPF supplied with the unwind tables of the files that it samples. A table is derived once
 * for each version of an inode, and stored once however many files have it. The server keeps no
 * copy: to get an evicted table back, it has BPF announce the file again.
 */
#pragma once

#include "names/namer.h"

struct unwind_cache;

/* `namer` tells when each file was last sampled, and must outlive the result. */
struct unwind_cache *unwind_cache_create(const struct resolver_context *context,
					 const struct namer *namer);
void unwind_cache_destroy(struct unwind_cache *cache);

/* Takes a message of any type. Its envelope stays in the packet. */
void unwind_cache_take_message(struct unwind_cache *cache, const struct packet *packet);
/* Asks again for what is sampled and has no table, and drops the tables of forgotten files. */
void unwind_cache_tick(struct unwind_cache *cache);
