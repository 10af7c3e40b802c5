/*
 * What one thread's accesses at one site have been like. A sketch holds addresses and stays in the
 * kernel; only the counts in its `evidence` leave. Compiles for BPF and for the host.
 */
#pragma once

#include <stdbool.h>

#include "bpf/shared/recipe.h"

#define SKETCH_RECENT 32
#define SKETCH_SEEN 256
/* With fewer addresses to compare with, a probe says nothing. */
#define SKETCH_MIN_RECENT 2
/* The stride assumed for a scan whose real one is unknown: right for any smaller power of two. */
#define SKETCH_DEFAULT_STRIDE (CACHE_LINE / 2)

/* A thread with so many far probes among its last 16 leaves each site a fraction of the cache. */
#define CROWDED_PROBES 4
#define CROWDED_CACHE_DIVISOR 4

/* Counts of probes, unless noted. A probe is one sample's address. */
struct evidence {
	__u32 probes;
	__u32 far; /* with too few neighbours for the private cache to hold them all */
	/* The rest are over the far probes only. */
	__u32 repeats; /* on a line that was seen once before */
	__u32 comparisons; /* lines that were searched for those repeats */
	__u32 entering; /* a scan's first touch of a line */
	__u32 ending; /* not that, but near the end of a counted loop */
	__u32 steady; /* about as far from the last probe as that was from its own */
	__u32 forward; /* above the last probe */
	__u64 lines[2]; /* distance moved down and up */
	__u64 elapsed_ns; /* while moving */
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
	__u16 seen[SKETCH_SEEN]; /* fingerprints of lines; bit 0 is set from the second sight */
};

enum line_sight {
	SIGHT_FIRST,
	SIGHT_SECOND,
	SIGHT_LATER,
};

static inline __u32 sketch_line(__u64 address)
{
	return (address >> CACHE_LINE_SHIFT) + (address >> 38) * 0x9e3779b9;
}

/*
 * Addresses spread evenly over S bytes put n * w / S of n others within a window w wide. The window
 * is sized so that a spread as large as the cache fills it with well over `enough`. So one probe
 * can be judged alone, wherever the hot regions lie, and a mix of near and far keeps its ratio.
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

/* A few lines scattered over a large heap are isolated too, but they come round again. */
static inline enum line_sight sketch_sight(struct sketch *sketch, __u32 line)
{
	__u64 hash = scramble(line);
	__u16 *slot = &sketch->seen[hash % SKETCH_SEEN];
	__u16 fingerprint = (hash >> 48 | 2) & ~1;
	__u16 before = *slot;

	if ((before & ~1) == fingerprint) {
		*slot = fingerprint | 1;
		return before & 1 ? SIGHT_LATER : SIGHT_SECOND;
	}
	sketch->seen_count += !before;
	*slot = fingerprint;
	return SIGHT_FIRST;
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

/* Also brings the thread's history up to date. */
static inline int sketch_is_far(const struct sketch *sketch, __u32 line, struct probe *probe)
{
	int crowded = __builtin_popcount(probe->thread_history) >= CROWDED_PROBES;

	if (sketch_is_isolated(sketch, line, probe->cache_lines)) {
		probe->thread_history |= 1;
		return 1;
	}
	/* These stay out of the history, or a crowd would keep itself up. */
	return crowded &&
	       sketch_is_isolated(sketch, line, probe->cache_lines / CROWDED_CACHE_DIVISOR);
}

static inline void sketch_add(struct sketch *sketch, const struct recipe *recipe,
			      struct probe *probe)
{
	struct evidence *evidence = &sketch->evidence;
	__u32 line = sketch_line(probe->address);
	__u32 searched = sketch->seen_count;
	/* After a hypervisor has had the CPU, two samples can catch one access. That is no repeat.
	 */
	bool is_stuck =
		sketch->count && line == sketch->recent[(sketch->count - 1) % SKETCH_RECENT];
	enum line_sight sight = is_stuck ? SIGHT_LATER : sketch_sight(sketch, line);

	if (sketch->count >= SKETCH_MIN_RECENT) {
		evidence->probes++;
		probe->thread_history <<= 1;
		if (sight != SIGHT_LATER && sketch_is_far(sketch, line, probe)) {
			evidence->far++;
			evidence->repeats += sight == SIGHT_SECOND;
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

/* A young sketch reports every probe, since its thread may not live long. */
static inline int sketch_report_is_due(const struct sketch *sketch)
{
	return sketch->evidence.probes >= (sketch->count <= SKETCH_RECENT / 2 ? 1 : 4);
}
