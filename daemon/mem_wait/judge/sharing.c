#include "mem_wait/judge/sharing.h"

#include <stdlib.h>

#include "common/containers.h"

#define RECENT_LINES 8192
#define USES_A_LINE 16
/* A line that one thread after another uses, and leaves, is not contended. */
#define CONTENDED_RETURNS 2
/* With fewer samples, threads that all use the same bytes may not yet have been seen to. */
#define SAMPLES_FOR_FALSE_SHARING 3
#define OVERLAP_PERCENT 10
#define MOST_COUNTED 1000000
#define READINGS_FOLLOWED 24
/* A use has ended once it has gone unseen for this many of its usual gaps. */
#define GAPS_UNTIL_ENDED 8
/* One reading that an interrupt fell into must not outweigh the rest. */
#define MOST_NS 60

/* The last use of a line, until a second thread is seen there. */
struct recent_line {
	uint64_t line;
	struct line_use use;
};

struct shared_line {
	uint64_t last_thread;
	uint32_t tick;
	float readers_ns;
	uint32_t last_cpu;
	unsigned int
		returns; /* of a thread to the line, after another has used it on another CPU */
	uint32_t return_tick;
	struct line_use uses[USES_A_LINE]; /* a free one has a count of 0 */
};

struct sharing {
	GHashTable *shared; /* by line */
	struct recent_line recent[RECENT_LINES];
};

struct sharing *sharing_create(void)
{
	struct sharing *sharing = g_new0(struct sharing, 1);

	sharing->shared = id_table_create(g_free);
	return sharing;
}

void sharing_destroy(struct sharing *sharing)
{
	g_hash_table_unref(sharing->shared);
	g_free(sharing);
}

static bool is_same_use(const struct line_use *a, const struct line_use *b)
{
	return a->thread == b->thread && a->site == b->site && a->offset == b->offset;
}

static unsigned int live_count(const struct line_use *use, uint32_t tick)
{
	uint32_t patience = SHARING_TICKS;

	if (use->count >= GAPS_UNTIL_ENDED)
		patience = 1 + (use->tick - use->first_tick + 1) * GAPS_UNTIL_ENDED / use->count;
	return tick - use->tick <= MIN(patience, SHARING_TICKS) ? use->count : 0;
}

static void add_use(struct shared_line *line, const struct line_use *use)
{
	struct line_use *slot = line->uses;
	uint32_t count = 0, first_tick;

	for (struct line_use *known = line->uses; known < line->uses + USES_A_LINE; known++) {
		if (is_same_use(known, use)) {
			slot = known;
			count = live_count(known, use->tick);
			break;
		}
		if (live_count(known, use->tick) < live_count(slot, use->tick))
			slot = known;
	}
	first_tick = count ? slot->first_tick : use->tick;
	*slot = *use;
	slot->first_tick = first_tick;
	slot->count = MIN(count + 1, MOST_COUNTED);
	if (line->returns && use->tick - line->return_tick > SHARING_TICKS)
		line->returns = 0;
	if (count && use->thread != line->last_thread && use->cpu != line->last_cpu) {
		line->returns = MIN(line->returns + 1, CONTENDED_RETURNS);
		line->return_tick = use->tick;
	}
	line->last_cpu = use->cpu;
	line->last_thread = use->thread;
	line->tick = use->tick;
}

void sharing_add(struct sharing *sharing, uint64_t position, const struct line_use *use)
{
	uint64_t number = position / CACHE_LINE;
	struct shared_line *line = g_hash_table_lookup(sharing->shared, ID_KEY(number));
	struct recent_line *recent = &sharing->recent[hash_mix(0, number) % RECENT_LINES];

	if (!line && recent->line == number && recent->use.thread != use->thread &&
	    use->tick - recent->use.tick <= SHARING_TICKS &&
	    g_hash_table_size(sharing->shared) < SHARING_MAX_LINES) {
		line = g_new0(struct shared_line, 1);
		add_use(line, &recent->use);
		g_hash_table_insert(sharing->shared, ID_KEY(number), line);
	}
	if (line)
		add_use(line, use);
	else
		*recent = (struct recent_line){ number, *use };
}

void sharing_add_reading(struct sharing *sharing, uint64_t position, int ns)
{
	struct shared_line *line =
		g_hash_table_lookup(sharing->shared, ID_KEY(position / CACHE_LINE));

	if (line && ns != NOT_TIMED)
		line->readers_ns += ((float)CLAMP(ns, -MOST_NS, MOST_NS) - line->readers_ns) /
				    READINGS_FOLLOWED;
}

static bool contends(const struct line_use *own, const struct line_use *other)
{
	return other->thread != own->thread && (own->use != USE_LOAD || other->use != USE_LOAD);
}

static bool overlaps(const struct line_use *a, const struct line_use *b)
{
	return a->offset < b->offset + b->width && b->offset < a->offset + a->width;
}

static int busiest_first(const void *a, const void *b)
{
	return COMPARE(((const struct line_use *)b)->count, ((const struct line_use *)a)->count);
}

/* In an order that does not change with the counts. */
static int by_place(const void *left, const void *right)
{
	const struct line_use *a = left, *b = right;

	return COMPARE(a->offset, b->offset) ?:
	       strcmp(a->thread_name, b->thread_name) ?:
							COMPARE(a->site, b->site);
}

/* With true sharing, only the rivals for the same bytes are listed. */
static void list_rivals(struct line_use *rivals, size_t count, struct contention *contention)
{
	qsort(rivals, count, sizeof(*rivals), busiest_first);
	for (size_t i = 0; i < count && contention->count < MAX_SHARERS; i++)
		if (contention->cause != CAUSE_TRUE_SHARING ||
		    overlaps(contention->uses, &rivals[i]))
			contention->uses[contention->count++] = rivals[i];
	qsort(contention->uses + 1, contention->count - 1, sizeof(*rivals), by_place);
}

bool sharing_find(const struct sharing *sharing, uint64_t position, const struct line_use *use,
		  struct contention *contention)
{
	const struct shared_line *line =
		g_hash_table_lookup(sharing->shared, ID_KEY(position / CACHE_LINE));
	unsigned int own = 0, against = 0, overlapping = 0, busiest = 0;
	struct line_use rivals[USES_A_LINE];
	bool has_reader = false;
	size_t count = 0;

	if (!line || line->returns < CONTENDED_RETURNS)
		return false;
	for (const struct line_use *other = line->uses; other < line->uses + USES_A_LINE; other++) {
		unsigned int samples = live_count(other, line->tick);

		own += is_same_use(other, use) ? samples : 0;
		if (!samples || !contends(use, other))
			continue;
		rivals[count++] = *other;
		has_reader |= other->use == USE_LOAD;
		against += samples;
		overlapping += overlaps(use, other) ? samples : 0;
		busiest = MAX(busiest, samples);
	}
	*contention = (struct contention){ .readers_ns = has_reader ? line->readers_ns : 0,
					   .count = 1,
					   .uses[0] = *use };
	if (overlapping && overlapping * 100 >= against * OVERLAP_PERCENT)
		contention->cause = CAUSE_TRUE_SHARING;
	else if (MIN(own, busiest) >= SAMPLES_FOR_FALSE_SHARING)
		contention->cause = CAUSE_FALSE_SHARING;
	list_rivals(rivals, count, contention);
	return count;
}

void sharing_expire(struct sharing *sharing, uint32_t tick)
{
	bool is_full = g_hash_table_size(sharing->shared) == SHARING_MAX_LINES;

	HASH_FOR_EACH(const struct shared_line, line, iter, sharing->shared)
		if (tick - line->tick > (is_full ? 2 : SHARING_TICKS))
			g_hash_table_iter_remove(&iter);
}
