/* Finds the file in which a process names its JIT code: a jitdump, else a perf map. */
#pragma once

#include "ipc/messages.h"

struct jit_search {
	struct sampled_thread by;
	int process; /* a pidfd; -1 once it has gone */
	/* A container's /tmp, in which a map written at exit can still be found; or -1. */
	int tmp;
};

void jit_search_clear(struct jit_search *search);

/*
 * Returns the file and sets the message's format and inode. Fails with -ESRCH if the process has
 * gone and left none, and with -ENOENT if it may yet write one. Brings `search` up to date.
 */
int open_jit(int proc, struct jit_search *search, struct jit_message *message);
