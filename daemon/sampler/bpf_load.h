/* Loads the BPF programs: all that the settings ask for, or as much of it as the kernel accepts. */
#pragma once

#include "sampler/event_plan.h"

struct sampler; /* the generated skeleton */

/*
 * An optional part that is refused is left out, its events leave `plan`, and `refused` says so;
 * otherwise that is left empty. The caller destroys the skeleton.
 */
int bpf_load(struct sampler **bpf, const struct config *config, struct event_plan *plan, int proc,
	     struct error *refused, struct error *error);

/* One of its steps, before the programs load. With stacks off, the pool takes no room. */
int bpf_load_size_unwind_pool(struct sampler *bpf, uint32_t words);

/* The line of a verifier's log that gives its reason, to free; NULL if the log is empty. */
char *bpf_load_find_reason(const char *log);

/*
 * Refuses the kernels that are too old, or that sampling could lock up. `release` and `build` are
 * what `uname -r` and `uname -v` print.
 */
int bpf_load_check_kernel(const char *release, const char *build, struct error *error);
