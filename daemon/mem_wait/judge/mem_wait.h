/*
 * The server's part of mem-wait. It takes BPF's records of accesses, and gives back the samples
 * that were waiting for memory, each with its diagnosis. Event-loop thread only.
 */
#pragma once

#include "bpf/shared/mem_wait/access_record.h"
#include "model/event.h"
#include "names/namer.h"

struct mem_wait;

/* Gets samples that have been moved to the instruction that waited. */
typedef void wait_callback(void *context, const struct raw_sample *wait);

/*
 * Its waits are samples of `event`. With a `context`, it also has sites decoded for BPF, which only
 * one need do. That and `namer` must outlive it. The functions below do nothing with NULL.
 */
struct mem_wait *mem_wait_create(const struct resolver_context *context, struct namer *namer,
				 uint32_t event);
void mem_wait_destroy(struct mem_wait *mem_wait);

/* Takes a RECORD_SITE. */
void mem_wait_take_site(struct mem_wait *mem_wait, const struct record *record);
/* `sample` is the timer's, and has a process. */
void mem_wait_take_access(struct mem_wait *mem_wait, const struct access_record *record,
			  const struct raw_sample *sample);
/* The same for a record that is ACCESS_OF_HARDWARE, whose sample is of `event`. */
void mem_wait_take_precise(struct mem_wait *mem_wait, const struct access_record *record,
			   const struct raw_sample *sample, const struct event *event);
/* For such an event's sample; NULL if it has none. The caller takes a reference to keep it. */
struct diagnosis *mem_wait_diagnose(struct mem_wait *mem_wait, const struct raw_sample *sample,
				    const struct event *event);

/*
 * Call after a tick's records, to get the waits that can now be judged. The samples since the last
 * call get the time of `batch`, if there is one. With `hurry`, none waits if it can be judged at
 * all.
 */
void mem_wait_tick(struct mem_wait *mem_wait, const struct batch *batch, bool hurry,
		   wait_callback *emit, void *context);
