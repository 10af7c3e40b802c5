#include "analysis/wait_advice.h"

#include <inttypes.h>

#include "analysis/wait_summary.h"
#include "common/units.h"

/* A second-level TLB reaches about this far with small pages. */
#define TLB_REACH (8 << 20)
#define LARGEST_SMALL_PAGE (64 << 10)
/* In cache lines. A shorter stride is likely just the size of a record. */
#define LARGE_STRIDE 4
/* Smaller types will not bring data of this size into a private cache. */
#define BEYOND_SHRINKING (64 << 20)

static uint64_t stride_of(const struct diagnosis *diagnosis)
{
	return diagnosis->stride < 0 ? -(uint64_t)diagnosis->stride : (uint64_t)diagnosis->stride;
}

/* Where huge pages are allowed, the program may have them already. */
static bool has_small_pages(const struct diagnosis *diagnosis)
{
	if (diagnosis->huge_pages != HUGE_PAGES_UNKNOWN)
		return diagnosis->huge_pages == HUGE_PAGES_OFF;
	return diagnosis->page_size && diagnosis->page_size <= LARGEST_SMALL_PAGE;
}

static void put_extent(GString *text, uint64_t bytes)
{
	if (bytes)
		g_string_append_printf(text, " over about %s", units_size(bytes).text);
}

static void put_huge_pages(GString *text, const struct diagnosis *diagnosis)
{
	if (diagnosis->page_size)
		g_string_append_printf(text, " on %" PRIu64 " KiB pages",
				       diagnosis->page_size >> 10);
	else
		g_string_append(text, " on small pages");
	g_string_append(text, ": try huge pages, with madvise(MADV_HUGEPAGE)");
}

static void advise_on_chain(GString *text, const struct diagnosis *diagnosis)
{
	uint64_t span = MAX(diagnosis->span, diagnosis->working_set);

	g_string_append(text, "a dependent chain");
	if (has_small_pages(diagnosis) && span > TLB_REACH) {
		put_extent(text, span);
		put_huge_pages(text, diagnosis);
		return;
	}
	put_extent(text, diagnosis->working_set ?: span);
	g_string_append(text,
			": visit the nodes in the order that they are stored, or store them in the "
			"order of the visits");
}

static void advise_on_capacity(GString *text, const struct diagnosis *diagnosis, uint64_t line_size)
{
	bool is_strided = stride_of(diagnosis) >= LARGE_STRIDE * line_size;

	if (diagnosis->chaining == CHAINING_DEPENDENT) {
		advise_on_chain(text, diagnosis);
		return;
	}
	if (is_strided) {
		g_string_append_printf(text, "a stride of %" PRIu64 " bytes", stride_of(diagnosis));
		put_extent(text, diagnosis->span);
		g_string_append(text, ": walk the data in the order that it is stored");
		return;
	}
	g_string_append(text, diagnosis->chaining ? "independent accesses" : "accesses");
	put_extent(text, diagnosis->working_set ?: diagnosis->span);
	g_string_append(text, " do not fit the private cache: ");
	/* A prefetch would add little: the core overlaps independent misses by itself. */
	if (diagnosis->chaining && MAX(diagnosis->working_set, diagnosis->span) > BEYOND_SHRINKING)
		g_string_append(text, "sort the accesses by address, in batches");
	else
		g_string_append(text,
				"shrink the data, with smaller types or by moving cold fields out");
}

static void advise_on_conflict(GString *text, const struct diagnosis *diagnosis, uint64_t line_size)
{
	if (diagnosis->stride)
		g_string_append_printf(text, "a stride of %" PRIu64 " bytes", stride_of(diagnosis));
	else
		g_string_append(text, "the stride");
	g_string_append_printf(
		text, " puts the lines in a few cache sets: pad each row by %" PRIu64 " bytes",
		line_size);
}

static void advise_on_tlb(GString *text, const struct diagnosis *diagnosis)
{
	g_string_append(text, "lines that fit the cache are spread");
	put_extent(text, diagnosis->span);
	/* Huge pages help less, and in a VM only if the host uses them too. */
	g_string_append(text, " on too many pages: pack the lines together");
	if (has_small_pages(diagnosis))
		g_string_append(text, ", or failing that try huge pages");
}

static void advise_on_bandwidth(GString *text, const struct diagnosis *diagnosis)
{
	g_string_append(text, "a scan");
	put_extent(text, diagnosis->working_set ?: diagnosis->span);
	g_string_append(text, " asks for lines faster than they come: ");
	/* What is still in the shared cache was used a moment ago, so there are passes to join. */
	g_string_append(text, diagnosis->level == LEVEL_SHARED_CACHE
				      ? "work in blocks that fit the private cache"
				      : "move fewer bytes: use smaller types, or work in blocks "
					"that fit the cache");
}

char *sharer_describe_bytes(const struct sharer *sharer)
{
	if (sharer->width <= 1)
		return g_strdup_printf("byte %u", sharer->line_offset);
	return g_strdup_printf("bytes %u-%u", sharer->line_offset,
			       sharer->line_offset + sharer->width - 1);
}

static char *name_data(const struct sharer *sharer, const struct shared_field *field)
{
	return field->field ? g_strconcat(field->type, ".", field->field, NULL)
			    : sharer_describe_bytes(sharer);
}

static const char *verb_of(const struct sharer *sharer)
{
	return sharer_writes(sharer) ? "writes" : sharer->use == USE_LOAD ? "reads" : "uses";
}

/* A writer, if there is one. 0 if there is no rival. */
static unsigned int chief_rival(const struct diagnosis *diagnosis)
{
	unsigned int chief = 0;

	for (unsigned int i = 1; i < diagnosis->sharer_count; i++)
		if (sharer_is_rival(diagnosis, i) &&
		    (!chief || (sharer_writes(&diagnosis->sharers[i]) &&
				!sharer_writes(&diagnosis->sharers[chief]))))
			chief = i;
	return chief;
}

/* `rivals_data` is NULL if it has the same name. */
static void put_fight(GString *text, const struct sharer *own, const char *data,
		      const struct sharer *rival, const char *rivals_data)
{
	bool namesakes = g_str_equal(own->thread, rival->thread);

	if (sharer_writes(own) && sharer_writes(rival)) {
		if (namesakes)
			g_string_append_printf(text, "threads named %s", own->thread);
		else
			g_string_append_printf(text, "threads %s and %s", own->thread,
					       rival->thread);
		g_string_append_printf(text, " write %s%s%s", data, rivals_data ? " and " : "",
				       rivals_data ?: "");
		return;
	}
	g_string_append_printf(text, "%s %s %s %s and ", namesakes ? "a thread named" : "thread",
			       own->thread, verb_of(own), data);
	g_string_append_printf(text, "%s%s %s %s", namesakes ? "another" : "thread ",
			       namesakes ? "" : rival->thread, verb_of(rival), rivals_data ?: "it");
}

static void advise_on_false_sharing(GString *text, const struct diagnosis *diagnosis,
				    const struct shared_field *fields, uint64_t line_size)
{
	unsigned int chief = chief_rival(diagnosis);
	const struct sharer *own = diagnosis->sharers, *rival = &own[chief];
	g_autofree char *data = NULL;
	g_autofree char *rivals_data = NULL;

	if (!chief) {
		g_string_append(text, "another thread uses other bytes of the same line: pad this "
				      "data to a line of its own");
		return;
	}
	data = name_data(own, fields);
	rivals_data = name_data(rival, &fields[chief]);
	if (g_str_equal(data, rivals_data)) {
		put_fight(text, own, data, rival, NULL);
		g_string_append_printf(text,
				       " in different elements, which share a line: pad each "
				       "element to %" PRIu64 " bytes",
				       line_size);
		return;
	}
	put_fight(text, own, data, rival, rivals_data);
	g_string_append(text, fields->field || fields[chief].field ? ", which share a line"
								   : " of one line");
	g_string_append(text, ": pad them apart");
}

static void advise_on_true_sharing(GString *text, const struct diagnosis *diagnosis,
				   const struct shared_field *fields)
{
	unsigned int chief = chief_rival(diagnosis);
	const struct sharer *own = diagnosis->sharers, *rival = &own[chief];
	bool has_reader = diagnosis->use == USE_LOAD;

	if (chief) {
		/* They are the same bytes, so either one's name will do. */
		const struct shared_field *field = fields->field ? fields : &fields[chief];
		g_autofree char *name = name_data(own, field);
		g_autofree char *data = g_strconcat(name, field->field ? "" : " of a line", NULL);

		put_fight(text, own, data, rival, NULL);
		has_reader = own->use == USE_LOAD || rival->use == USE_LOAD;
	} else {
		g_string_append(text, "another thread uses the same bytes");
	}
	g_string_append(text, has_reader ? ": batch the updates, so that it is written less often"
					 : ": give each thread a copy of its own, and combine them "
					   "when they are read");
}

static void say_what_is_known(GString *text, const struct diagnosis *diagnosis)
{
	static const char *const sources[LEVELS] = { [LEVEL_SHARED_CACHE] = "the shared cache",
						     [LEVEL_MEMORY] = "memory",
						     [LEVEL_OTHER_CORE] = "another core" };

	if (diagnosis->level)
		g_string_append_printf(text, "the lines come from %s, but ",
				       sources[diagnosis->level]);
	g_string_append(text, "the cause is not known, so there is nothing to suggest");
}

char *wait_advise(const struct diagnosis *diagnosis, const struct shared_field *fields,
		  uint64_t line_size)
{
	GString *text = g_string_new(NULL);

	switch (diagnosis->cause) {
	case CAUSE_CAPACITY:
		advise_on_capacity(text, diagnosis, line_size);
		break;
	case CAUSE_CONFLICT:
		advise_on_conflict(text, diagnosis, line_size);
		break;
	case CAUSE_TLB:
		advise_on_tlb(text, diagnosis);
		break;
	case CAUSE_BANDWIDTH:
		advise_on_bandwidth(text, diagnosis);
		break;
	case CAUSE_FALSE_SHARING:
		advise_on_false_sharing(text, diagnosis, fields, line_size);
		break;
	case CAUSE_TRUE_SHARING:
		advise_on_true_sharing(text, diagnosis, fields);
		break;
	default:
		say_what_is_known(text, diagnosis);
	}
	return g_string_free(text, FALSE);
}
