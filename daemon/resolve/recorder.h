/* Gathers and names the samples of one recording. They never enter a batch. */
#pragma once

#include "bpf/shared/mem_wait/access_record.h"
#include "names/namer.h"

#define RECORDER_MAX_SAMPLES 250000

struct recorder;

/* With `mem_wait`, the chosen event is estimated from the clock's samples. */
struct recorder *recorder_create(struct namer *namer, uint32_t id, bool mem_wait);
void recorder_destroy(struct recorder *recorder);

uint32_t recorder_id(const struct recorder *recorder);
/* Of this `enum recorded_event`: how many it holds, and how many came after it was full. */
size_t recorder_samples(const struct recorder *recorder, unsigned int event);
size_t recorder_lost(const struct recorder *recorder, unsigned int event);
bool recorder_is_full(const struct recorder *recorder);

/* Its time is on the monotonic clock. One with no process is counted as lost. */
void recorder_take_sample(struct recorder *recorder, const struct raw_sample *sample);
/* As mem_wait_take_access(), after recorder_take_sample() of the same sample. */
void recorder_take_access(struct recorder *recorder, const struct access_record *record,
			  const struct raw_sample *sample);
void recorder_tick(struct recorder *recorder);

/*
 * The samples (struct sample) under their best names, in order of time, with values scaled. One
 * whose stack was shortened has DETAIL_STACK in `folded`.
 */
GArray *recorder_finish(struct recorder *recorder, const double *scales);
