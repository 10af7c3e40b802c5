/*
 * `export --format jsonl --closed`: the hourly buckets that will never change again, each whole,
 * from a position on. A fleet's database keeps one row for each key, so what goes into a key must
 * be the same whenever a bucket is exported. A process's name may not be, since a rename
 * changes its earlier rows too.
 */
#include <inttypes.h>
#include <math.h>

#include "common/containers.h"
#include "common/wire.h"
#include "export/export.h"
#include "store/tiers.h"

/* Once the daemon has run this long after a bucket, no correction can change it. */
#define SETTLING (CORRECTIONS_MAX_WAIT + 60 * NS_PER_S)
/* A reply ends with the bucket that passes this, so that a long backlog costs no more memory. */
#define ROWS_IN_A_REPLY 5000
#define SUM_BYTES (sizeof(struct sum) + 48)
/* A bucket is never pruned. The caps of its tier bound it instead. */
#define NO_LIMIT (SIZE_MAX / 8)

struct export
{
	struct query *query;
	struct origin origin;
	GArray *events;
	GHashTable *coverages; /* by bucket, a struct coverage for each of `events` */
	struct spool *file;
	size_t rows;
};

/* Far smaller than the row that it becomes. */
struct sum {
	uint64_t digest; /* of the key's text */
	struct process *process;
	struct symbol *symbol;
	guint event;
	int64_t samples;
	int64_t value;
};

DEFINE_ORDER(compare_ids, struct stored_bucket, id, RISING)

/* The hourly buckets, and the narrower ones not yet rolled up, in the order they were made. */
static GArray *list_buckets(struct export *export)
{
	GArray *all = g_array_new(FALSE, FALSE, sizeof(struct stored_bucket));
	const int64_t width = tiers[SHIPPED_TIER].width;

	STRUCTS_FOR_EACH(const struct stored_event, stored, event, export->events) {
		g_autoptr(GArray) buckets =
			reader_buckets(query_reader(export->query), stored->id, 0, INT64_MAX);

		STRUCTS_FOR_EACH(const struct stored_bucket, bucket, i, buckets) {
			struct coverage *coverages;

			if (bucket->width > width || (bucket->width < width && bucket->parent))
				continue;
			coverages = g_hash_table_lookup(export->coverages, ID_KEY(bucket->id));
			if (!coverages) {
				coverages = g_new0(struct coverage, export->events->len);
				g_hash_table_insert(export->coverages, ID_KEY(bucket->id),
						    coverages);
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

		since += last->end - last->start;
		g_array_set_size(buckets, buckets->len - 1);
	}
}

static void set_position(json_object *object, const char *member, int64_t position)
{
	/* As text, since a reader that holds numbers as doubles would round it. */
	g_autofree char *text = g_strdup_printf("%" PRId64, position);

	json_set_text(object, member, text);
}

static double to_seconds(int64_t time)
{
	return round((double)time / NS_PER_MS) / 1000;
}

static json_object *describe_key(const struct export *export, const struct stored_bucket *bucket,
				 const struct sum *sum)
{
	const struct event *event =
		&g_array_index(export->events, struct stored_event, sum->event).event;
	const struct symbol *symbol = sum->symbol;
	g_autofree char *service = cgroup_name(sum->process->cgroup);
	json_object *row = json_object_new_object();

	origin_describe(&export->origin, event, row);
	set_position(row, "bucket", bucket->start);
	json_set_int(row, "time", bucket->start / NS_PER_S);
	json_set_double(row, "seconds", to_seconds(bucket->end - bucket->start));
	export_describe_row_event(event, row);
	json_set_text(row, "service", service);
	json_set_text(row, "object", symbol->object->path);
	json_set_text(row, "build_id", symbol->object->build_id);
	json_set_text(row, "symbol", symbol->folded ? NULL : symbol->name);
	json_set_bool(row, "other", symbol->folded);
	return row;
}

struct bucket_sums {
	struct export *export;
	const struct stored_bucket *bucket;
	guint event; /* that is being read */
	GPtrArray *all;
	GHashTable *by_digest;
};

/* Rows are merged by their text, since the database would keep only one of two that read alike. */
static void add_sample(void *context, const struct sample *sample)
{
	struct bucket_sums *sums = context;
	struct export *export = sums->export;
	struct sum wanted = { .process = sample->process,
			      .symbol = sample->leaf.symbol,
			      .event = sums->event };
	g_autoptr(json_object) key = describe_key(export, sums->bucket, &wanted);
	g_autoptr(GByteArray) text = g_byte_array_new();
	struct sum *sum;

	wire_put_string(text, json_line(key));
	wanted.digest = key_digest(key_seed(export->query), text->data, text->len);
	sum = g_hash_table_lookup(sums->by_digest, &wanted.digest);
	if (!sum) {
		sum = g_memdup2(&wanted, sizeof(wanted));
		g_hash_table_add(sums->by_digest, sum);
		g_ptr_array_add(sums->all, sum);
		allowance_take(&export->query->allowance, SUM_BYTES, 1);
	}
	sum->samples += sample->samples;
	sum->value += sample->value;
}

static void write_sums(struct export *export, const struct bucket_sums *sums)
{
	const struct coverage *coverages =
		g_hash_table_lookup(export->coverages, ID_KEY(sums->bucket->id));

	ARRAY_FOR_EACH(const struct sum, sum, i, sums->all) {
		g_autoptr(json_object) row = NULL;

		if (sum->samples <= 0)
			continue;
		row = describe_key(export, sums->bucket, sum);
		json_set_double(row, "covered", to_seconds(coverages[sum->event].covered));
		json_set_int(row, "samples", sum->samples);
		json_set_int(row, "value", sum->value);
		json_append_line(export->file->text, row);
		export->rows++;
		if (!spool_settle(export->file, i + 1, sums->all->len))
			break;
	}
}

static void write_bucket(struct export *export, const struct stored_bucket *bucket)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) by_digest = g_hash_table_new(g_int64_hash, g_int64_equal);
	struct bucket_sums sums = { export, bucket, 0, all, by_digest };
	/* Brief, since an hour's largest rows never change, and the rest may be folded later. */
	struct scan scan = {
		.details = DETAIL_PROCESS, .is_brief = true, .take = add_sample, .context = &sums
	};

	STRUCTS_FOR_EACH(const struct stored_event, stored, i, export->events) {
		sums.event = i;
		scan.event = stored->id;
		reader_scan(query_reader(export->query), bucket, &scan);
	}
	write_sums(export, &sums);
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

static int write_buckets(struct export *export, const GArray *buckets, int64_t position)
{
	struct query *query = export->query;
	guint next = find_next(buckets, position);

	json_set_bool(query->result, "gap", position && !next && buckets->len);
	if (position && !next && buckets->len)
		query_note(query, "The history no longer holds that position, so some hours after "
				  "it may be missing. This begins with the oldest there is.");
	for (; next < buckets->len && export->rows < ROWS_IN_A_REPLY && !query_check(query);
	     next++) {
		write_bucket(export, &g_array_index(buckets, struct stored_bucket, next));
		position = g_array_index(buckets, struct stored_bucket, next).start;
	}
	set_position(query->result, "position", position);
	json_set_bool(query->result, "more", next < buckets->len);
	if (next < buckets->len)
		query_note(query, "There is more: go on with --after %" PRId64 ".", position);
	else if (!export->rows)
		query_note(query, "No new rows: an hour's bucket closes %d minutes after the hour.",
			   (int)(SETTLING / NS_PER_S / 60));
	return query_check(query);
}

int export_closed(struct query *query, struct spool *file)
{
	g_autoptr(GHashTable) coverages = id_table_create(g_free);
	g_autoptr(GArray) events = NULL, buckets = NULL;
	struct export export = { .query = query, .coverages = coverages, .file = file };
	int64_t position;
	int result = check_request(query, &position) ?: origin_init(&export.origin, query);

	if (result != 0)
		return result;
	query->allowance.limit = NO_LIMIT;
	export.events = events = reader_events(query_reader(query));
	for (guint i = events->len; i--;)
		if (event_is_counted(&g_array_index(events, struct stored_event, i).event))
			g_array_remove_index(events, i);
	buckets = list_buckets(&export);
	keep_closed(buckets);
	return write_buckets(&export, buckets, position);
}
