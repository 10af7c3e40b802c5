/* The samples of one tick. Only the resolver changes a batch; then any thread may read it. */
#pragma once

#include "common/clock.h"
#include "model/diagnosis.h"
#include "model/process.h"
#include "model/thread.h"

/*
 * How late a batch may correct the name of an earlier sample. A JIT may buffer what it writes, and
 * a debug file may take long to download.
 */
#define CORRECTIONS_MAX_WAIT (300 * NS_PER_S)

/* What a report needs to know about a sample, or what was folded away from one. */
enum detail {
	DETAIL_PROCESS = 1 << 0,
	DETAIL_SYMBOL = 1 << 1,
	DETAIL_OFFSET = 1 << 2,
	DETAIL_STACK = 1 << 3,
	DETAIL_TIME = 1 << 4,
	DETAIL_PID = 1 << 5, /* a folded process keeps its name, user and cgroup, but not this */
	DETAIL_MOMENT = 1 << 6, /* the exact time, tid and CPU, which only a recording has */
	/* Of its diagnosis. Each includes those before it, and none is ever marked as folded. */
	DETAIL_CAUSE = 1 << 7, /* with the level */
	DETAIL_LATENCY = 1 << 8 | DETAIL_CAUSE,
	DETAIL_EVIDENCE = 1 << 9 | DETAIL_LATENCY,
	DETAIL_THREAD = 1 << 10, /* its name */
	DETAIL_OWN_LINE = 1 << 11, /* of a stack, as much as query/own_line.h needs */
	DETAIL_CALL_SITES = 1 << 12, /* the callers' offsets, which DETAIL_OFFSET includes */
	DETAIL_INLINED = 1 << 13, /* every offset that is known, and its inlined calls */
	/* Only in `folded`: the history holds this sample twice, and this is the part with that. */
	HALF_WITH_LINE = 1 << 14,
	HALF_WITH_CALLERS = 1 << 15,
};

static inline bool details_have(unsigned int details, enum detail wanted)
{
	return (details & wanted) == wanted;
}

struct sample {
	struct process *process;
	struct frame leaf;
	struct stack *stack; /* NULL if there is none */
	struct diagnosis *diagnosis; /* likewise */
	union thread_name thread; /* empty for the process's own name, except in a profile */
	/*
	 * The start and number of the batch that it was taken in. A later batch may hold it, when a
	 * wait was judged late or a name came late; a correction is a negative sample and a
	 * positive one.
	 */
	int64_t time;
	uint64_t sequence;
	int64_t samples;
	int64_t value;
	uint32_t event; /* its index in the event list */
	uint32_t folded; /* enum detail */
	uint32_t tid; /* in a recording, whose `time` is exact too */
	uint32_t cpu;
};

struct coverage {
	int64_t covered; /* nanoseconds in which the event was being sampled */
	int64_t lost; /* samples */
	int64_t extrapolated; /* of `covered`: it was not counting, and its values are scaled up */
};

struct batch {
	uint64_t sequence; /* rises by one, across restarts too */
	int64_t start;
	int64_t end;
	bool ends_bucket;
	char *mark; /* the name of the moment at which it ends, or NULL */
	uint32_t mark_owner;
	struct coverage coverage[MAX_EVENTS];
	GArray *samples;
	GHashTable *late_pods; /* by cgroup: names that earlier batches' processes lack; or NULL */
	size_t stack_bytes; /* roughly, of the stacks that no earlier batch has */
};

/* Takes or drops a sample's references. */
void sample_hold(const struct sample *sample);
void sample_clear(struct sample *sample);

struct batch *batch_create(uint64_t sequence);
void batch_unref(struct batch *batch);
DEFINE_AUTO(batch, batch_unref)

void batch_add(struct batch *batch, const struct sample *sample);
/* Makes room for so many more. */
void batch_reserve(struct batch *batch, guint samples);
size_t batch_bytes(const struct batch *batch);
/* A copy whose samples' stacks are folded away. */
struct batch *batch_without_stacks(const struct batch *batch);
