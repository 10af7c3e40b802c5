#include "analysis/wait_summary.h"

#include "common/containers.h"

/* 0 if it is not known. */
typedef uint64_t figure_reader(const struct sample *sample);

/* The samples that agree in one figure. */
struct vote {
	uint64_t figure;
	int64_t value;
	const struct sample *example;
};

DEFINE_ORDER(by_figure, struct vote, figure, RISING)

/* One for each known figure, rising. */
static GArray *count_votes(const GPtrArray *samples, figure_reader *read)
{
	GArray *votes = g_array_new(FALSE, FALSE, sizeof(struct vote));
	guint kept = 0;

	ARRAY_FOR_EACH(const struct sample, sample, i, samples) {
		struct vote vote = { read(sample), sample->value, sample };

		if (vote.figure)
			g_array_append_val(votes, vote);
	}
	g_array_sort(votes, by_figure);
	STRUCTS_FOR_EACH(const struct vote, vote, i, votes) {
		struct vote *all = (struct vote *)votes->data;

		if (kept && all[kept - 1].figure == vote->figure)
			all[kept - 1].value += vote->value;
		else
			all[kept++] = *vote;
	}
	return g_array_set_size(votes, kept);
}

static struct vote dominant(const GPtrArray *samples, figure_reader *read)
{
	g_autoptr(GArray) votes = count_votes(samples, read);
	struct vote best = { 0 };

	STRUCTS_FOR_EACH(const struct vote, vote, i, votes)
		if (!i || vote->value >= best.value)
			best = *vote;
	return best;
}

static uint64_t median(const GPtrArray *samples, figure_reader *read)
{
	g_autoptr(GArray) votes = count_votes(samples, read);
	int64_t total = 0, reached = 0;

	STRUCTS_FOR_EACH(const struct vote, vote, i, votes)
		total += vote->value;
	STRUCTS_FOR_EACH(const struct vote, vote, i, votes) {
		reached += vote->value;
		if (reached >= total - reached)
			return vote->figure;
	}
	return 0;
}

#define DEFINE_READER(member)                                             \
	static uint64_t read_##member(const struct sample *sample)        \
	{                                                                 \
		return sample->diagnosis ? sample->diagnosis->member : 0; \
	}

DEFINE_READER(cause)
DEFINE_READER(level)
DEFINE_READER(use)
DEFINE_READER(chaining)
DEFINE_READER(huge_pages)
DEFINE_READER(latency_ns)
DEFINE_READER(page_size)
DEFINE_READER(working_set)
DEFINE_READER(span)
DEFINE_READER(stride)

static uint64_t read_cause_or_unsure(const struct sample *sample)
{
	return read_cause(sample) + 1;
}

/* NO_OFFSET comes to 0. */
static uint64_t read_instruction(const struct sample *sample)
{
	return sample->leaf.offset + 1;
}

/* A hash of the sharers, if there is more than the one that waited. */
static uint64_t read_sharers(const struct sample *sample)
{
	const struct diagnosis *diagnosis = sample->diagnosis;
	uint64_t hash = 0;

	if (!diagnosis || diagnosis->sharer_count < 2)
		return 0;
	for (unsigned int i = 0; i < diagnosis->sharer_count; i++) {
		const struct sharer *sharer = &diagnosis->sharers[i];

		hash = hash_mix(hash_mix(hash, g_str_hash(sharer->thread)), sharer->frame.offset);
		hash = hash_mix(hash, sharer->line_offset);
	}
	return hash | 1;
}

static uint64_t read_lone_sharer(const struct sample *sample)
{
	return sample->diagnosis && sample->diagnosis->sharer_count ? read_instruction(sample) : 0;
}

struct wait_summary wait_summarize(const GPtrArray *samples)
{
	const struct sample *costliest =
		dominant(samples, read_instruction).example ?: samples->pdata[0];
	const struct sample *shared = dominant(samples, read_sharers).example
					      ?: dominant(samples, read_lone_sharer).example;
	struct diagnosis sum = { .cause = dominant(samples, read_cause_or_unsure).figure - 1,
				 .level = dominant(samples, read_level).figure,
				 .use = dominant(samples, read_use).figure,
				 .chaining = dominant(samples, read_chaining).figure,
				 .huge_pages = dominant(samples, read_huge_pages).figure,
				 .page_size = dominant(samples, read_page_size).figure,
				 .stride = dominant(samples, read_stride).figure,
				 .latency_ns = median(samples, read_latency_ns),
				 .working_set = median(samples, read_working_set),
				 .span = median(samples, read_span) };

	if (!shared)
		return (struct wait_summary){ sum, &costliest->leaf };
	sum.sharer_count = shared->diagnosis->sharer_count;
	memcpy(sum.sharers, shared->diagnosis->sharers, sizeof(sum.sharers));
	return (struct wait_summary){ sum, &shared->leaf };
}

static bool conflicts_with_first(const struct diagnosis *diagnosis, unsigned int index)
{
	const struct sharer *own = diagnosis->sharers, *other = &own[index];
	bool overlap = own->line_offset < other->line_offset + MAX(other->width, 1) &&
		       other->line_offset < own->line_offset + MAX(own->width, 1);

	if (!index || (own->use == USE_LOAD && other->use == USE_LOAD))
		return false;
	return diagnosis->cause == (overlap ? CAUSE_TRUE_SHARING : CAUSE_FALSE_SHARING);
}

bool sharer_is_rival(const struct diagnosis *diagnosis, unsigned int index)
{
	const struct sharer *sharers = diagnosis->sharers;

	if (!conflicts_with_first(diagnosis, index))
		return false;
	if (!g_str_equal(sharers[index].thread, sharers->thread))
		return true;
	/* A namesake may be the thread itself, so it is blamed only if no other can be. */
	for (unsigned int i = 1; i < diagnosis->sharer_count; i++)
		if (conflicts_with_first(diagnosis, i) &&
		    !g_str_equal(sharers[i].thread, sharers->thread))
			return false;
	return true;
}
