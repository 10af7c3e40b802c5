/* Confines a process to computing, and to the descriptors that it has or is sent. */
#pragma once

#include <linux/filter.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/error.h"

struct sandbox {
	int null; /* /dev/null, which the caller of sandbox_init() closes */
	unsigned short length;
	struct sock_filter program[512];
};

/* Compiles the system call filter, which is the slow part: do it once, before forking. */
int sandbox_init(struct sandbox *sandbox, struct error *error);

/* Confines the caller, a child of `parent` with one thread, for good. It dies with its parent. */
int sandbox_enter(const struct sandbox *sandbox, pid_t parent, uint64_t heap_bytes);
/* Changes a confined child's `heap_bytes`, which it cannot do itself. */
int sandbox_limit_heap(pid_t child, uint64_t heap_bytes);
