/* Starting and ending the daemon's child processes. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Forks. The child has this name and, above stderr, only these descriptors. */
pid_t role_fork(const char *name, const int *fds, size_t fd_count);

/* Waits for a child, and kills it if it outlasts `patience`. 0 if it exited with status 0. */
int role_reap(pid_t child, int64_t patience);
