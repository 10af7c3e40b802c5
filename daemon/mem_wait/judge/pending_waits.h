/*
 * Keeps timer samples until their site has a verdict: the share of its time that is a wait. It then
 * hands on that share. A sample with no verdict within the limits below is not a wait.
 */
#pragma once

#include "bpf/shared/mem_wait/site_record.h"
#include "mem_wait/judge/mem_wait.h"

#define PENDING_WAITS_MAX_SAMPLES 16384
#define PENDING_WAITS_SAMPLE_TICKS 30

struct pending_waits;

struct pending_waits *pending_waits_create(void);
void pending_waits_destroy(struct pending_waits *pending);

void pending_waits_take_evidence(struct pending_waits *pending, const struct process *process,
				 const struct evidence_record *record);
/* Takes over the sample's references. */
void pending_waits_take_sample(struct pending_waits *pending, const struct raw_sample *sample);

/* As mem_wait_tick(). */
void pending_waits_tick(struct pending_waits *pending, bool hurry, wait_callback *emit,
			void *context);
