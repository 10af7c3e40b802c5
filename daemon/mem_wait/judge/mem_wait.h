/*
 * The server's part of mem-wait. It takes BPF's records and the timer's samples, and gives back the
 * part of those samples that was spent waiting for memory. Event-loop thread only.
 */
#pragma once

#include "names/namer.h"

struct mem_wait;

/* Gets a sample that has been cut down to its wait and moved to the instruction that waited. */
typedef void wait_callback(void *context, const struct raw_sample *wait);

/*
 * Its waits are samples of `event`. With a `context`, it also has sites decoded for BPF, which only
 * one need do. That and `namer` must outlive it. The functions below do nothing with NULL.
 */
struct mem_wait *mem_wait_create(const struct resolver_context *context, struct namer *namer,
				 uint32_t event);
void mem_wait_destroy(struct mem_wait *mem_wait);

/* The id of the process_record that one of mem-wait's records refers to; 0 for any other record. */
uint64_t mem_wait_process_of(const struct record *record);
/* Takes a record of any type. `process` has that id, or is NULL if it was not announced. */
void mem_wait_take_record(struct mem_wait *mem_wait, const struct record *record,
			  const struct process *process);
void mem_wait_take_sample(struct mem_wait *mem_wait, const struct raw_sample *timer_sample);
/*
 * Call after a tick's records and samples, to get the waits that can now be judged. With `hurry`,
 * a verdict that is only likely is used at once.
 */
void mem_wait_tick(struct mem_wait *mem_wait, bool hurry, wait_callback *emit, void *context);
