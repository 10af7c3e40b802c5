/* What many samples' diagnoses come to. Each counts by its value. */
#pragma once

#include "model/batch.h"

struct wait_summary {
	/*
	 * The median of each figure that varies, and the dominant value of any other, among the
	 * samples that know it. The cause is unsure if more samples are than have any one. The
	 * sharers are those of one line, and their symbols are borrowed.
	 */
	struct diagnosis diagnosis;
	const struct frame *instruction; /* the costliest */
};

/* `samples` (struct sample) is not empty, and must outlive the result. */
struct wait_summary wait_summarize(const GPtrArray *samples);

static inline bool sharer_writes(const struct sharer *sharer)
{
	return sharer->use == USE_STORE || sharer->use == USE_ATOMIC;
}

/* Whether this sharer is one that makes the first wait, in the way that the cause says. */
bool sharer_is_rival(const struct diagnosis *diagnosis, unsigned int index);
