/*
 * Keeps timer samples until their site has a verdict, then hands on the part that was a wait. It
 * counts time in ticks, and is bounded: a sample that is not judged in time is not a wait.
 */
#pragma once

#include "bpf/shared/site_record.h"
#include "names/namer.h"

#define WAIT_LEDGER_MAX_SAMPLES 16384
#define WAIT_LEDGER_SAMPLE_TICKS 30

struct wait_ledger;

/* Gets a sample that has been cut down to its wait and moved to the instruction that waited. */
typedef void wait_callback(void *context, const struct raw_sample *wait);

struct wait_ledger *wait_ledger_create(void);
void wait_ledger_destroy(struct wait_ledger *ledger);

void wait_ledger_take_evidence(struct wait_ledger *ledger, const struct process *process,
			       const struct evidence_record *record);
/* Takes over the sample's references. */
void wait_ledger_take_sample(struct wait_ledger *ledger, const struct raw_sample *sample);

/* Call after a tick's evidence and samples. With `hurry`, a likely verdict does not await more. */
void wait_ledger_tick(struct wait_ledger *ledger, bool hurry, wait_callback *emit, void *context);
