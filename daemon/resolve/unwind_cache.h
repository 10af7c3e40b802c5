/*
 * Keeps BPF supplied with the unwind tables of the files that it samples. A table is derived once
 * for each version of an inode, and kept once however many files have it. It stays on the shelf,
 * so loading a part of it again needs neither the file nor a process. If the shelf has had to drop
 * it, BPF is made to announce the file again.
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
void unwind_cache_take_miss(struct unwind_cache *cache, const struct miss_record *miss);
/*
 * Asks again for what is sampled and has no table, drops the tables of forgotten files, and says
 * whether room is short. `samples` is how many distinct ones came since the last call.
 */
void unwind_cache_tick(struct unwind_cache *cache, uint64_t samples);
