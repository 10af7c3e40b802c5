/*
 * Shares one budget of memory among all the inspector's jobs, as a pure function.
 *
 * Jobs get memory in the order in which they came. If the oldest one that waits can only get it
 * from younger ones that wait too, those are ended, to start again later. So none waits for ever.
 * Each side also has a reserve, from which its small jobs run whatever else is waiting.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

/* Of 512 MB. The rest is for stacks, page tables and the inspector itself. */
#define BUDGET_BYTES (UINT64_C(448) << 20)
#define BUDGET_RESERVE (UINT64_C(24) << 20)
#define BUDGET_SMALL_JOB (UINT64_C(16) << 20)
/* JIT readers are many and keep their memory for long, so together they may have only this much. */
#define BUDGET_FOR_JIT (UINT64_C(160) << 20)

enum budget_side {
	SIDE_NAMING,
	SIDE_REPORTS, /* and the object cache */
	SIDE_STREAMS,
	BUDGET_SIDES,
};

struct memory_claim {
	enum budget_side side;
	uint64_t held; /* its process's limit; 0 if it has no process */
	uint64_t wanted; /* the limit that it waits for; 0 if it does not wait */
	uint64_t most;
	bool is_jit; /* a stream that counts against BUDGET_FOR_JIT */
};

struct budget_step {
	enum {
		BUDGET_WAIT, /* nothing can be done until a claim changes */
		BUDGET_GRANT, /* raise the claim's limit to `bytes` */
		BUDGET_TAKE_BACK, /* end its process, and clear `wanted` until that is gone */
		BUDGET_REFUSE, /* it can never have more than `bytes` */
	} action;
	struct memory_claim *claim;
	uint64_t bytes;
};

/* `claims` are oldest first. */
struct budget_step budget_next_step(const GPtrArray *claims);
/* For a BUDGET_REFUSE. */
void budget_explain_refusal(struct budget_step step, struct error *why);
