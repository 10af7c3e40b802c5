#include "mem_wait/judge/cause.h"

#include <stdlib.h>

/* A smaller alignment still leaves an eighth of the sets in use. */
#define CONFLICTING_ALIGNMENT 1024
/* About the smallest second-level TLB of any server core. */
#define TLB_ENTRIES 1500
#define WALK_NS 6
#define READINGS_OF_WALKS 8
#define WIDEST_SCAN_STEP 256
/* Between these, a latency may be a large shared cache's, or memory's. */
#define SHARED_CACHE_NS 45
#define MEMORY_NS DISTANT_NS
#define SPAN_MIN_ACCESSES 16

static uint64_t step_of(const struct evidence *evidence)
{
	return llabs(evidence->stride);
}

bool cause_is_scan(const struct evidence *evidence)
{
	return evidence->stride && step_of(evidence) <= WIDEST_SCAN_STEP;
}

/* A walk down a matrix's columns visits all of it in time, but needs one column at once. */
static uint64_t lines_in_use(const struct evidence *evidence)
{
	if (step_of(evidence) > WIDEST_SCAN_STEP)
		return (uint64_t)evidence->rounds ?: evidence->spread.span / step_of(evidence);
	return evidence->spread.lines;
}

/* 0 unless the lines that are counted are known to be in use at one time, by one thread. */
static uint64_t alignment_of(const struct evidence *evidence)
{
	if (evidence->stride)
		return evidence->rounds >= 1 ? step_of(evidence) & -step_of(evidence) : 0;
	return evidence->is_pooled ? 0 : evidence->spread.alignment;
}

/* Lines that are `alignment` apart can use only some of a cache's sets. */
static bool overflows_sets(uint64_t lines, uint64_t alignment, uint64_t size, uint64_t way_size)
{
	return lines * MIN(alignment, way_size) > size * 3 / 2 &&
	       lines * CACHE_LINE <= size * 5 / 4;
}

static bool walks_pages(const struct evidence *evidence)
{
	return evidence->timings.own.count >= READINGS_OF_WALKS &&
	       evidence->cold_tlb.count >= READINGS_OF_WALKS &&
	       evidence->cold_tlb.ns - evidence->timings.own.ns >= WALK_NS;
}

/* In a tight loop over lines that fit, it is the page tables or a neighbour that push some out. */
static bool is_cached_enough(const struct evidence *evidence)
{
	bool is_tight = evidence->shape.traits & ACCESS_ROAMS && lines_in_use(evidence);

	return evidence->timings.own.slow < (is_tight ? 0.5 : 0.2);
}

bool cause_overflows(uint64_t size, const struct hardware *hardware)
{
	return size > hardware->private_size * 5 / 4;
}

enum data_fit cause_fit(const struct evidence *evidence, const struct hardware *hardware)
{
	uint64_t lines = lines_in_use(evidence), alignment = alignment_of(evidence);
	uint64_t size = lines ? lines * CACHE_LINE : evidence->spread.span;

	if (!size)
		return DATA_FIT_UNKNOWN;
	if (alignment >= CONFLICTING_ALIGNMENT) {
		/* The second cache goes by physical addresses, which agree only within a page. */
		if (overflows_sets(lines, alignment, hardware->private_size, SMALLEST_PAGE))
			return DATA_CONFLICTS;
		if (overflows_sets(lines, alignment, hardware->l1_size, hardware->l1_way_size))
			return DATA_CONFLICTS_IN_L1;
	}
	/* Only the probes can tell one large table from a small one for each thread. */
	if (evidence->is_pooled && evidence->timings.own.slow < 0.25 &&
	    !(evidence->flags & ACCESS_OF_HARDWARE))
		return DATA_FIT_UNKNOWN;
	if (lines && cause_overflows(size, hardware))
		return DATA_TOO_LARGE;
	if (!cause_is_scan(evidence) &&
	    (evidence->stride ? lines : evidence->spread.pages) >= TLB_ENTRIES &&
	    walks_pages(evidence) && is_cached_enough(evidence))
		return DATA_ON_TOO_MANY_PAGES;
	return cause_overflows(size, hardware) ? DATA_TOO_LARGE
	       : size > hardware->private_size ? DATA_FIT_UNKNOWN
					       : DATA_FITS;
}

/* Lines that are about to be used again would not have gone as far as memory. */
static bool comes_back_too_late(const struct evidence *evidence)
{
	return evidence->stride && evidence->timings.ahead.distant > 0.7;
}

static enum cause cause_of_size(const struct evidence *evidence)
{
	const struct tally *behind = &evidence->timings.behind;

	/* Short runs at scattered places wait for their first line, and not for the flow. */
	if (cause_is_scan(evidence))
		return behind->count < 2    ? CAUSE_UNSURE
		       : behind->slow < 0.3 ? CAUSE_BANDWIDTH
		       : behind->slow > 0.6 ? CAUSE_CAPACITY
					    : CAUSE_UNSURE;
	/* A wide span may hold few lines, which only the probes can rule out. */
	return lines_in_use(evidence) || evidence->latency_ns >= DISTANT_NS ||
			       evidence->timings.own.slow > 0.5 ||
			       evidence->flags & ACCESS_OF_HARDWARE
		       ? CAUSE_CAPACITY
		       : CAUSE_UNSURE;
}

static enum cause cause_of(const struct evidence *evidence, enum data_fit fit)
{
	/* With no clock to time by, a wait is itself only inferred. */
	if (evidence->flags & ACCESS_UNTIMED && !(evidence->flags & ACCESS_OF_HARDWARE))
		return CAUSE_UNSURE;
	if (evidence->source_votes[LEVEL_OTHER_CORE] > 0.5)
		return CAUSE_UNSURE;
	switch (fit) {
	case DATA_CONFLICTS_IN_L1:
	case DATA_CONFLICTS:
		return comes_back_too_late(evidence) ? CAUSE_UNSURE : CAUSE_CONFLICT;
	case DATA_ON_TOO_MANY_PAGES:
		return CAUSE_TLB;
	case DATA_TOO_LARGE:
		return cause_of_size(evidence);
	default:
		return CAUSE_UNSURE;
	}
}

static enum level level_of(const struct evidence *evidence, enum data_fit fit)
{
	const struct tally *next = &evidence->timings.ahead;

	for (enum level level = LEVEL_UNSURE + 1; level < LEVELS; level++)
		if (evidence->source_votes[level] > 0.5)
			return level;
	if (fit == DATA_CONFLICTS)
		return comes_back_too_late(evidence) ? LEVEL_MEMORY : LEVEL_SHARED_CACHE;
	/* A few lines that are slow may be coming from a core that no sample has caught. */
	if (fit != DATA_TOO_LARGE || !evidence->latency_ns)
		return LEVEL_UNSURE;
	if (evidence->latency_ns >= MEMORY_NS)
		return LEVEL_MEMORY;
	/* A line from memory may linger in the shared cache until its probe; its neighbours tell.
	 */
	return evidence->latency_ns <= SHARED_CACHE_NS && next->count >= 4 && next->distant < 0.3
		       ? LEVEL_SHARED_CACHE
		       : LEVEL_UNSURE;
}

static enum huge_pages huge_pages_of(uint8_t flags, const struct hardware *hardware)
{
	if (flags & ACCESS_IN_HUGETLB)
		return HUGE_PAGES_ON;
	/* Each filesystem has its own rules. */
	if (flags & ACCESS_IN_FILE || !hardware->is_known_of_huge_pages)
		return HUGE_PAGES_UNKNOWN;
	if (flags & ACCESS_HUGE_REFUSED)
		return HUGE_PAGES_OFF;
	return hardware->huge_pages_always ||
			       (hardware->huge_pages_if_advised && flags & ACCESS_HUGE_ADVISED)
		       ? HUGE_PAGES_ALLOWED
		       : HUGE_PAGES_OFF;
}

/* To its four highest bits, which is within 7%. */
static uint64_t rounded(uint64_t value)
{
	uint64_t unit = UINT64_C(1) << (MAX(g_bit_storage(value), 4) - 4);

	return (value + unit / 2) / unit * unit;
}

enum data_use cause_use_of(struct access_shape shape)
{
	return shape.traits & ACCESS_ATOMIC   ? USE_ATOMIC
	       : shape.traits & ACCESS_WRITES ? USE_STORE
					      : USE_LOAD;
}

static void describe_data(const struct evidence *evidence, struct diagnosis *diagnosis)
{
	const struct spread *spread = &evidence->spread;
	uint64_t lines = lines_in_use(evidence);

	diagnosis->stride = evidence->stride;
	if (diagnosis->cause == CAUSE_CONFLICT && !evidence->stride)
		diagnosis->stride = (int64_t)MAX(spread->stride, spread->alignment);
	if (evidence->count < SPAN_MIN_ACCESSES)
		return;
	diagnosis->span = rounded(spread->span);
	if (!lines && (diagnosis->cause == CAUSE_CAPACITY || diagnosis->cause == CAUSE_BANDWIDTH))
		lines = spread->span / CACHE_LINE;
	diagnosis->working_set = rounded(lines * CACHE_LINE);
}

struct diagnosis cause_diagnose(const struct evidence *evidence, const struct hardware *hardware)
{
	enum data_fit fit = cause_fit(evidence, hardware);
	uint8_t traits = evidence->shape.traits;
	struct diagnosis diagnosis = {
		.cause = cause_of(evidence, fit),
		.level = level_of(evidence, fit),
		.use = evidence->shape.width ? cause_use_of(evidence->shape) : USE_UNKNOWN,
		.chaining = traits & ACCESS_DEPENDENT	  ? CHAINING_DEPENDENT
			    : traits & ACCESS_INDEPENDENT ? CHAINING_INDEPENDENT
							  : CHAINING_UNKNOWN,
		.huge_pages = huge_pages_of(evidence->flags, hardware),
		.latency_ns = rounded(evidence->latency_ns),
	};

	if (diagnosis.huge_pages == HUGE_PAGES_OFF)
		diagnosis.page_size = hardware->page_size;
	/* A column's lines are probed long after its walk has moved on, so that tells nothing. */
	if (diagnosis.cause == CAUSE_CONFLICT && (evidence->stride || fit == DATA_CONFLICTS_IN_L1))
		diagnosis.latency_ns = 0;
	if (diagnosis.cause == CAUSE_TLB)
		diagnosis.latency_ns = rounded((uint64_t)MAX(evidence->cold_tlb.ns, 0));
	describe_data(evidence, &diagnosis);
	return diagnosis;
}

static bool is_close(uint64_t a, uint64_t b)
{
	return MAX(a, b) - MIN(a, b) <= MIN(a, b) / 4;
}

static bool has_same_sharers(const struct diagnosis *a, const struct diagnosis *b)
{
	for (unsigned int i = 0; i < a->sharer_count; i++) {
		const struct sharer *left = &a->sharers[i], *right = &b->sharers[i];

		if (!g_str_equal(left->thread, right->thread) ||
		    left->frame.symbol != right->frame.symbol ||
		    left->frame.offset != right->frame.offset ||
		    left->line_offset != right->line_offset)
			return false;
	}
	return true;
}

bool cause_is_alike(const struct diagnosis *a, const struct diagnosis *b)
{
	return a->cause == b->cause && a->level == b->level && a->use == b->use &&
	       a->chaining == b->chaining && a->huge_pages == b->huge_pages &&
	       a->stride == b->stride && is_close(a->latency_ns, b->latency_ns) &&
	       is_close(a->working_set, b->working_set) && is_close(a->span, b->span) &&
	       a->sharer_count == b->sharer_count && has_same_sharers(a, b);
}
