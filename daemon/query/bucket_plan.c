#include "query/bucket_plan.h"

#include "common/containers.h"

/* A folded bucket stands in for its children only in a range this many times as wide. */
#define FOLDING_RATIO 24

DEFINE_ORDER(compare_starts, struct stored_bucket, start, RISING)

static int64_t extent_of(const GArray *buckets, const struct plan_wishes *wishes)
{
	int64_t first = INT64_MAX, last = 0;

	STRUCTS_FOR_EACH(const struct stored_bucket, bucket, i, buckets) {
		first = MIN(first, bucket->start);
		last = MAX(last, bucket->end);
	}
	return buckets->len ? MIN(last, wishes->until) - MAX(first, wishes->since) : 0;
}

static bool stands_for_children(const struct stored_bucket *bucket,
				const struct plan_wishes *wishes, int64_t extent)
{
	if (bucket->start < wishes->since || bucket->end > wishes->until ||
	    bucket->width > wishes->max_width)
		return false;
	return !bucket->folded ||
	       (wishes->accepts_folding && bucket->start >= wishes->folding_from &&
		extent / FOLDING_RATIO > bucket->width);
}

GArray *bucket_plan(const GArray *buckets, const struct plan_wishes *wishes)
{
	GArray *plan = g_array_new(FALSE, FALSE, sizeof(struct stored_bucket));
	g_autoptr(GHashTable) answered = id_table_create(NULL);
	int64_t extent = extent_of(buckets, wishes);

	/* A parent is made after its children, so from the end it comes before them. */
	for (guint i = buckets->len; i--;) {
		const struct stored_bucket *bucket =
			&g_array_index(buckets, struct stored_bucket, i);

		if (!g_hash_table_contains(answered, ID_KEY(bucket->parent))) {
			if (!bucket->finest && !stands_for_children(bucket, wishes, extent))
				continue;
			g_array_append_vals(plan, bucket, 1);
		}
		g_hash_table_add(answered, ID_KEY(bucket->id));
	}
	g_array_sort(plan, compare_starts);
	return plan;
}
