/*
 * Keeps each sample that was at an access until its line has been probed, and then hands it on if
 * it was a wait, with its diagnosis. One that no probe comes for is judged by others like it.
 */
#pragma once

#include "mem_wait/judge/evidence.h"
#include "mem_wait/judge/mem_wait.h"

#define ACCESSES_MAX_HELD 32768
#define ACCESSES_HELD_TICKS 30

struct accesses;

/* `namer` must outlive it. */
struct accesses *accesses_create(struct namer *namer, const struct hardware *hardware);
void accesses_destroy(struct accesses *accesses);

/* `sample` is the record's, as it is to be handed on. */
void accesses_take(struct accesses *accesses, const struct access_record *record,
		   const struct raw_sample *sample);
/* The same for a precise event's. If that is of misses, `level` and `ns` are as it gives them. */
void accesses_take_precise(struct accesses *accesses, const struct access_record *record,
			   const struct raw_sample *sample, bool missed, enum level level,
			   uint32_t ns);
/* What is known of the instruction at a precise event's sample; NULL if nothing is. */
struct diagnosis *accesses_diagnose(struct accesses *accesses, const struct raw_sample *sample);

/* As mem_wait_tick(). */
void accesses_tick(struct accesses *accesses, const struct batch *batch, bool hurry,
		   wait_callback *emit, void *context);
