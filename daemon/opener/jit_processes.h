/* What the opener knows of each process that has run anonymous code, by its exec id. Any thread. */
#pragma once

#include <stdbool.h>

#include "opener/open_jit.h"

struct jit_processes;

/* It lasts as long as the opener. NULL, with errno set, on failure. */
struct jit_processes *jit_processes_create(void);
void jit_processes_sweep(struct jit_processes *processes, int64_t now);

void jit_processes_note(struct jit_processes *processes, uint64_t exec_id,
			const struct sampled_thread *by);

/*
 * Looking for a region in a file reads all of the file, so a process may have only so many
 * searches that find nothing. The first claims one; the second gives it back after a find.
 */
bool jit_processes_claim_search(struct jit_processes *processes, uint64_t exec_id);
void jit_processes_return_search(struct jit_processes *processes, uint64_t exec_id);

/* Hands over what the last search left. False if the process is not known. */
bool jit_processes_take(struct jit_processes *processes, uint64_t exec_id,
			struct jit_search *search);
/* Takes over the search's descriptors until the next one. */
void jit_processes_keep(struct jit_processes *processes, uint64_t exec_id,
			struct jit_search *search);

/* Readable while a process whose search is kept has exited; the second gives it, or else 0. */
int jit_processes_exits(const struct jit_processes *processes);
uint64_t jit_processes_next_exit(const struct jit_processes *processes);
