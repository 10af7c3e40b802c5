/* What the sources of names share. All of resolve/ runs on the event-loop thread. */
#pragma once

#include "common/host_clock.h"
#include "ipc/inspection.h"
#include "ipc/link.h"
#include "ipc/messages.h"
#include "model/code.h"

/* How the resolver reaches the other roles. */
struct resolver_context {
	bool has_stacks;
	const char *opener_lacks; /* capabilities that it needs to reach every file, or NULL */
	struct host_clock clock;
	struct link *collector;
	struct link *opener;
	struct jobs *jobs;
	struct cache_policy *cache_policy;
	struct fetcher *fetcher;
};

/* Why a name may yet change; 0 if it is final. */
enum doubt {
	DOUBT_FILE = 1 << 0, /* the file has not been read */
	DOUBT_JIT = 1 << 1, /* the JIT has not said what is there */
	DOUBT_JIT_NAMED = 1 << 2, /* it has, but word of newer code may be on its way */
};
