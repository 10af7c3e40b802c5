/*
 * A sketch is a fixed-size summary of the data addresses that one thread has used at one site. Each
 * sample's address, a probe, is compared with the recent ones. It is "far" if so few are near it
 * that the addresses must be spread over more than the core's private cache.
 *
 * A sketch holds addresses, so it stays in the kernel; only the counts in its `evidence` are sent
 * out. Compiles for BPF and for the host.
 */
#pragma once

#include <stdbool.h>

#include "bpf/shared/mem_wait/recipe.h"

#define SKETCH_RECENT 32
#define SKETCH_SEEN 256
/* A probe is not counted until there are this many addresses to compare it with. */
#define SKETCH_MIN_RECENT 2
/* The stride assumed for a scan whose real one is unknown: right for any smaller power of two. */
#define SKETCH_DEFAULT_STRIDE (CACHE_LINE / 2)

/*
 * If this many of a thread's last 16 probes were far, its sites compete for the cache, and each is
 * judged against a fraction of it.
 */
#define CROWDED_PROBES 4
#define CROWDED_CACHE_DIVISOR 4

/* Counts of probes, unless noted. */
struct evidence {
	__u32 probes;
	__u32 far;
	/* The rest are over the far probes only. */
	__u32 repeats; /* on a line that was seen once before */
	__u32 comparisons; /* the sum of the lines in `seen` at each probe */
	__u32 entering; /* at the step where a scan enters a new cache line */
	__u32 ending; /* not entering, but near the end of a counted loop */
	__u32 steady; /* moved within an eighth of the last distance in that direction */
	__u32 forward; /* at an address no lower than the last probe's */
	__u64 lines[2]; /* distance moved down and up */
	__u64 elapsed_ns; /* the time that those moves took */
};

struct probe {
	__u64 address;
	__u64 elapsed_ns; /* since this sketch's last probe */
	__u32 cache_lines; /* in the core's private cache */
	__u16 ending;
	__u16 thread_history; /* of all its sites: a bit for each probe, set if it was far */
};

/* Starts as zeros. */
struct sketch {
	struct evidence evidence;
	__u32 count;
	__u32 seen_count;
	__u32 last_move[2]; /* down and up, in lines */
	__u32 recent[SKETCH_RECENT]; /* a ring of line numbers */
	__u16 seen[SKETCH_SEEN]; /* fingerprints of lines; bit 0 is set from the second visit */
};

enum line_visit {
	VISIT_FIRST,
	VISIT_SECOND,
	VISIT_LATER,
};

static inline __u32 sketch_line(__u64 address)
{
	return (address >> CACHE_LINE_SHIFT) + (address >> 38) * 0x9e3779b9;
}

/*
 * Whether fewer than `enough` recent lines lie in a window around `line`. If n addresses are spread
 * evenly over S lines, a window w wide holds about n * w / S of them. The window is sized to hold 3
 * more than `enough` when S is the size of the cache.
 *
 * The test is local, so it does not matter where the hot regions lie, and a site that mixes cached
 * and uncached data gets far probes in proportion.
 */
static inline int sketch_is_isolated(const struct sketch *sketch, __u32 line, __u32 cache_lines)
{
	__u32 others = sketch->count < SKETCH_RECENT ? sketch->count : SKETCH_RECENT;
	__u32 enough = others < 8 ? 1 : others < 16 ? 2 : 3;
	__u64 window = (__u64)cache_lines * (3 + enough) / others;
	__u64 neighbours = 0;

	/* No branch in the body, which keeps the verifier's work linear. */
	for (__u32 i = 0; i < SKETCH_RECENT; i++) {
		__u64 beyond = (__u32)(sketch->recent[i] - line + window / 2) - window;

		__asm__ volatile("" : "+r"(beyond)); /* or the compiler puts the branch back */
		neighbours += beyond >> 63;
	}
	return neighbours < enough;
}

/*
 * Records a visit to `line`, and returns which visit it is. A few hot lines scattered over a large
 * heap are isolated too, and only their repeated visits show that they fit in the cache.
 */
static inline enum line_visit sketch_visit(struct sketch *sketch, __u32 line)
{
	__u64 hash = scramble(line);
	__u16 *slot = &sketch->seen[hash % SKETCH_SEEN];
	__u16 fingerprint = (hash >> 48 | 2) & ~1;
	__u16 before = *slot;

	if ((before & ~1) == fingerprint) {
		*slot = fingerprint | 1;
		return before & 1 ? VISIT_LATER : VISIT_SECOND;
	}
	sketch->seen_count += !before;
	*slot = fingerprint;
	return VISIT_FIRST;
}

static inline int sketch_enters_line(const struct recipe *recipe, __u64 address)
{
	int stride = (int)recipe->shape.stride;

	if (recipe->shape.pattern != PATTERN_STRIDED)
		return address % CACHE_LINE < SKETCH_DEFAULT_STRIDE;
	if (stride < 0)
		return (int)(address % CACHE_LINE) >= CACHE_LINE + stride;
	return (int)((address + recipe->width - 1) % CACHE_LINE) < stride;
}

static inline void sketch_note_move(struct sketch *sketch, __u32 line, __u64 elapsed_ns)
{
	__s32 move = line - sketch->recent[(sketch->count - 1) % SKETCH_RECENT];
	__u32 up = (~(__u32)move >> 31) & 1;
	__u32 length = up ? (__u32)move : -(__u32)move;
	__u32 expected = sketch->last_move[up];

	sketch->evidence.steady += length - expected + expected / 8 < expected / 4;
	sketch->evidence.forward += up;
	sketch->evidence.lines[up] += length;
	sketch->evidence.elapsed_ns += elapsed_ns;
	sketch->last_move[up] = length;
}

/* Also sets this probe's bit in the thread's history. */
static inline int sketch_is_far(const struct sketch *sketch, __u32 line, struct probe *probe)
{
	int crowded = __builtin_popcount(probe->thread_history) >= CROWDED_PROBES;

	if (sketch_is_isolated(sketch, line, probe->cache_lines)) {
		probe->thread_history |= 1;
		return 1;
	}
	/*
	 * A probe that is far only for the reduced cache is not put in the history. Otherwise such
	 * probes alone would keep the thread crowded for ever.
	 */
	return crowded &&
	       sketch_is_isolated(sketch, line, probe->cache_lines / CROWDED_CACHE_DIVISOR);
}

static inline void sketch_add(struct sketch *sketch, const struct recipe *recipe,
			      struct probe *probe)
{
	struct evidence *evidence = &sketch->evidence;
	__u32 line = sketch_line(probe->address);
	__u32 searched = sketch->seen_count;
	/* If a hypervisor pauses the CPU, two samples can catch one access: not a repeat. */
	bool same_as_last =
		sketch->count && line == sketch->recent[(sketch->count - 1) % SKETCH_RECENT];
	enum line_visit visit = same_as_last ? VISIT_LATER : sketch_visit(sketch, line);

	if (sketch->count >= SKETCH_MIN_RECENT) {
		evidence->probes++;
		probe->thread_history <<= 1;
		if (visit != VISIT_LATER && sketch_is_far(sketch, line, probe)) {
			evidence->far++;
			evidence->repeats += visit == VISIT_SECOND;
			evidence->comparisons += searched;
			if (sketch_enters_line(recipe, probe->address))
				evidence->entering++;
			else if (probe->ending)
				evidence->ending++;
			sketch_note_move(sketch, line, probe->elapsed_ns);
		}
	}
	sketch->recent[sketch->count++ % SKETCH_RECENT] = line;
}

/* A new sketch reports after every probe, since its thread may exit soon. */
static inline int sketch_report_is_due(const struct sketch *sketch)
{
	return sketch->evidence.probes >= (sketch->count <= SKETCH_RECENT / 2 ? 1 : 4);
}
