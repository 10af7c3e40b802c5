/* Finds the file in which a process names its JIT code: a jitdump, else a perf map. */
#pragma once

#include "ipc/messages.h"

/* Sets the message's format and inode. `pidfd` stays -1 if the process has gone. */
int open_jit(int proc, const struct sighting *by, struct jit_message *message, int *file,
	     int *pidfd);
