/* From BPF's evidence about a site to the part of its time that was a wait. Pure functions. */
#pragma once

#include <stdbool.h>

#include "bpf/shared/mem_wait/sketch.h"

/* As struct evidence, in doubles so that old counts can be scaled down. Starts as zeros. */
struct wait_evidence {
	double probes, far, entering, ending, steady, forward, lines[2], elapsed_ns;
	double repeats, comparisons;
};

void wait_evidence_add(struct wait_evidence *sum, const struct evidence *evidence);
/* Moves `fresh` into `history`, which keeps only as much of the past as a verdict needs. */
void wait_evidence_merge(struct wait_evidence *history, struct wait_evidence *fresh);

enum wait_confidence {
	WAIT_UNKNOWN,
	WAIT_LIKELY, /* worth acting on if no more evidence is coming */
	WAIT_SURE,
};

enum wait_confidence wait_confidence(const struct wait_evidence *evidence);
/* From 0 to 1. */
double wait_share(const struct wait_evidence *evidence, const struct access_shape *shape);
