/* When stacks were thinned for --max-cpu, so that reports on those times can say so. */
#pragma once

#include "ipc/messages.h"

#define THINNED_SPANS 32

/* Starts as zeros, and may be copied. */
struct thinned_spans {
	unsigned int count;
	struct thinned_span {
		int64_t start, end;
		unsigned int one_in; /* at its thinnest */
	} list[THINNED_SPANS]; /* oldest first; when it is full, the two oldest become one */
};

struct profile;
struct query;

void thinning_take_tick(struct thinned_spans *spans, const struct tick_message *tick);
/* For a profile with stacks: notes it if thinning left some of its samples without one. */
void thinning_note(struct query *query, const struct profile *profile);
