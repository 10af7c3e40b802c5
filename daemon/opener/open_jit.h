/*
 * Finds the file in which a process names its JIT code: a jitdump, else a perf map. For that, the
 * opener remembers each process that has run anonymous code, by its exec id. Any thread.
 */
#pragma once

#include <glib.h>
#include <pthread.h>
#include <stdbool.h>

#include "ipc/messages.h"

struct jit_processes {
	pthread_mutex_t lock;
	GHashTable *by_exec_id;
	int exits; /* an epoll descriptor; see jit_processes_next_exit() */
};

/* It lasts as long as the opener. */
int jit_processes_init(struct jit_processes *processes);
void jit_processes_note(struct jit_processes *processes, uint64_t exec_id,
			const struct sampled_thread *by);
/* Forgets the processes that have not been noted for some minutes. */
void jit_processes_sweep(struct jit_processes *processes, int64_t now);

/*
 * find_remapped_bias() reads a whole file, so a process is allowed only a few calls that find
 * nothing. The first of these uses one up, if any is left; the second gives it back after a match.
 */
bool jit_processes_claim_search(struct jit_processes *processes, uint64_t exec_id);
void jit_processes_return_search(struct jit_processes *processes, uint64_t exec_id);

/*
 * Returns the file of the message's process, and sets the message's format, inode and clock. With
 * a file, `pidfd` gets the process, or -1 if it has exited. Fails with -ESRCH if the process has
 * gone and left no file, and with -ENOENT if it may yet write one.
 */
int open_jit(int proc, struct jit_processes *processes, struct jit_message *message, int *pidfd);

/*
 * A process in a container may write its map as it exits, and then needs another open_jit().
 * `exits` is readable while one has exited, and this gives its exec id, or else 0.
 */
uint64_t jit_processes_next_exit(const struct jit_processes *processes);
