/* Confines a process to computing, and to the descriptors that it has or is sent. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

struct sandbox;

/* Compiles the system call filter, which is the slow part: do it once, before forking. */
int sandbox_create(struct sandbox **sandbox, struct error *error);
void sandbox_destroy(struct sandbox *sandbox);

/* Confines the caller, a child of `parent` with one thread, for good. It dies with its parent. */
int sandbox_enter(const struct sandbox *sandbox, pid_t parent, unsigned int megabytes);
