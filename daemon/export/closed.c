/*
 * `export --format jsonl --closed`: the hourly buckets that will never change again, each whole,
 * from a position on.
 */
#include <inttypes.h>

#include "common/containers.h"
#include "export/fleet_rows.h"
#include "store/tiers.h"

/* Once the daemon has run this long after a bucket, no correction can change it. */
#define SETTLING (CORRECTIONS_MAX_WAIT + 60 * NS_PER_S)
/* A reply ends with the bucket that passes this, so that a long backlog costs no more memory. */
#define ROWS_IN_A_REPLY 5000
/* A bucket is never pruned. The caps of its tier bound it instead. */
#define NO_LIMIT (SIZE_MAX / 8)

DEFINE_ORDER(compare_ids, struct stored_bucket, id, RISING)

/*
 * The hourly buckets, and the narrower ones not yet rolled up, in the order they were made. For the
 * id of each, `by_bucket` gets a struct coverage for each event.
 */
static GArray *list_buckets(const struct fleet_rows *rows, GHashTable *by_bucket)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct stored_bucket));
	const int64_t width = tiers[SHIPPED_TIER].width;

	STRUCTS_FOR_EACH(const struct stored_event, stored, event, rows->events) {
		g_autoptr(GArray) buckets =
			reader_buckets(query_reader(rows->query), stored->id, 0, INT64_MAX);

		STRUCTS_FOR_EACH(const struct stored_bucket, bucket, i, buckets) {
			struct coverage *coverages;

			if (bucket->width > width || (bucket->width < width && bucket->parent))
				continue;
			coverages = g_hash_table_lookup(by_bucket, ID_KEY(bucket->id));
			if (!coverages) {
				coverages = g_new0(struct coverage, rows->events->len);
				g_hash_table_insert(by_bucket, ID_KEY(bucket->id), coverages);
				g_array_append_vals(all, bucket, 1);
			}
			coverages[event] = bucket->coverage;
		}
	}
	g_array_sort(all, compare_ids);
	return all;
}

/* Goes by the time that the daemon has run since, not by the clock, which may have stepped. */
static void keep_closed(GArray *buckets)
{
	int64_t since = 0;

	for (guint i = buckets->len; i--;) {
		const struct stored_bucket *bucket =
			&g_array_index(buckets, struct stored_bucket, i);

		if (bucket->width == tiers[SHIPPED_TIER].width && !bucket->is_open)
			continue;
		since += bucket->end - bucket->start;
		g_array_remove_index(buckets, i);
	}
	while (buckets->len && since < SETTLING) {
		const struct stored_bucket *last =
			&g_array_index(buckets, struct stored_bucket, buckets->len - 1);

		if (last->is_sealed)
			break;
		since += last->end - last->start;
		g_array_set_size(buckets, buckets->len - 1);
	}
}

static int check_request(struct query *query, int64_t *position)
{
	static const char *const allowed[] = { PARAM_NAME(format),
					       PARAM_NAME(closed),
					       PARAM_NAME(after),
					       PARAM_NAME(host),
					       PARAM_NAME(pid_namespace),
					       PARAM_NAME(pid_namespace_since),
					       NULL };
	const char *after = param_get(query->params, after) ?: "0";

	json_object_object_foreach(query->params, name, value)
		if (value && !g_strv_contains(allowed, name))
			return error_set(&query->error, EINVAL,
					 "closed buckets are exported whole: leave out %s", name);
	if (!g_ascii_string_to_signed(after, 10, 0, INT64_MAX, position, NULL))
		return error_set(&query->error, EINVAL,
				 "after: '%.100s' is not a position that an export gave", after);
	if (!may_see_others(&query->caller))
		return error_set(&query->error, EPERM,
				 "closed buckets hold every user's samples: only root and the "
				 "cachemon group may export them");
	return 0;
}

/* The index of the bucket that follows the one at `position`; 0 if that is not held. */
static guint find_next(const GArray *buckets, int64_t position)
{
	for (guint i = 0; i < buckets->len; i++)
		if (g_array_index(buckets, struct stored_bucket, i).start == position)
			return i + 1;
	return 0;
}

static int write_buckets(struct fleet_rows *rows, const GArray *buckets, GHashTable *coverages,
			 int64_t position)
{
	struct query *query = rows->query;
	guint next = find_next(buckets, position);

	json_set_bool(query->result, "gap", position && !next && buckets->len);
	if (position && !next && buckets->len)
		query_note(query, "The history no longer holds that position, so some hours after "
				  "it may be missing. This begins with the oldest there is.");
	for (; next < buckets->len && rows->count < ROWS_IN_A_REPLY && !query_check(query);
	     next++) {
		const struct stored_bucket *bucket =
			&g_array_index(buckets, struct stored_bucket, next);

		fleet_rows_write(rows, bucket, g_hash_table_lookup(coverages, ID_KEY(bucket->id)));
		position = bucket->start;
	}
	fleet_rows_set_position(query->result, "position", position);
	json_set_bool(query->result, "more", next < buckets->len);
	if (next < buckets->len)
		query_note(query, "There is more: go on with --after %" PRId64 ".", position);
	else if (!rows->count)
		query_note(query, "No new rows: an hour's bucket closes %d minutes after the hour.",
			   (int)(SETTLING / NS_PER_S / 60));
	return query_check(query);
}

int export_closed(struct query *query, struct spool *file)
{
	g_autoptr(GHashTable) coverages = id_table_create(g_free);
	g_autoptr(GArray) events = NULL, buckets = NULL;
	struct fleet_rows rows = { .query = query, .file = file };
	int64_t position;
	int result = check_request(query, &position) ?: origin_init(&rows.origin, query);

	if (result != 0)
		return result;
	query->allowance.limit = NO_LIMIT;
	rows.events = events = reader_events(query_reader(query));
	for (guint i = events->len; i--;)
		if (event_is_counted(&g_array_index(events, struct stored_event, i).event))
			g_array_remove_index(events, i);
	buckets = list_buckets(&rows, coverages);
	keep_closed(buckets);
	return write_buckets(&rows, buckets, coverages, position);
}
