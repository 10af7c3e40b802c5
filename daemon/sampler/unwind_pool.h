/*
 * The collector's side of the unwind tables that BPF reads. The server decides what lies where
 * (resolve/unwind_cache.h); this checks each request and carries it out.
 */
#pragma once

#include <stdbool.h>

#include "ipc/packet.h"

struct sampler; /* the generated skeleton */

/* Before the programs load. With stacks off, the pool takes no room. */
int unwind_pool_size(struct sampler *bpf, bool stacks);

/* MESSAGE_UNWIND_STORE and MESSAGE_UNWIND_BIND. They return whether the request was well formed. */
bool unwind_pool_store(struct sampler *bpf, const struct packet *request);
bool unwind_pool_bind(struct sampler *bpf, const struct packet *request);
