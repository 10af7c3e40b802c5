/*
 * A fleet's database keeps one row for each key, so what goes into a key must be the same whenever
 * a bucket is exported. A process's name may not be, since a rename changes its earlier rows too.
 * Nor can the key grow: tables that are in use would keep only one of the rows that it split.
 */
#include "export/fleet_rows.h"

#include <inttypes.h>
#include <math.h>

#include "common/containers.h"
#include "common/wire.h"

#define SUM_BYTES (sizeof(struct sum) + 48)

/* Far smaller than the row that it becomes. */
struct sum {
	uint64_t digest; /* of the key's text */
	struct process *process;
	const struct symbol *symbol;
	guint event;
	bool has_several_pods; /* as when a runtime gives its containers no cgroups of their own */
	int64_t samples;
	int64_t value;
	int64_t by_cause[CAUSES];
};

struct bucket_sums {
	struct fleet_rows *rows;
	const struct stored_bucket *bucket;
	guint event; /* that is being read */
	GPtrArray *all;
	GHashTable *by_digest;
	/* A function's cells come together, so each one's row is looked for once. */
	struct sum last_cell;
	struct sum *row_of_last_cell;
};

void fleet_rows_set_position(json_object *object, const char *member, int64_t position)
{
	g_autofree char *text = g_strdup_printf("%" PRId64, position);

	json_set_text(object, member, text);
}

static double to_seconds(int64_t time)
{
	return round((double)time / NS_PER_MS) / 1000;
}

static json_object *describe_key(const struct bucket_sums *sums, const struct sum *sum)
{
	const struct stored_bucket *bucket = sums->bucket;
	const struct event *event =
		&g_array_index(sums->rows->events, struct stored_event, sum->event).event;
	const struct symbol *symbol = sum->symbol;
	g_autofree char *service = cgroup_name(sum->process->cgroup);
	json_object *row = json_object_new_object();

	origin_describe(&sums->rows->origin, event, row);
	fleet_rows_set_position(row, "bucket", bucket->start);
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

/* Rows are merged by their text, since the database would keep only one of two that read alike. */
static struct sum *find_sum(const struct bucket_sums *sums, struct sum *wanted)
{
	g_autoptr(json_object) key = describe_key(sums, wanted);
	g_autoptr(GByteArray) text = g_byte_array_new();

	wire_put_string(text, json_line(key));
	wanted->digest = key_digest(key_seed(sums->rows->query), text->data, text->len);
	return g_hash_table_lookup(sums->by_digest, &wanted->digest);
}

static void add_sample(void *context, const struct sample *sample)
{
	struct bucket_sums *sums = context;
	struct sum wanted = { .process = sample->process,
			      .symbol = sample->leaf.symbol,
			      .event = sums->event };
	struct sum *sum = find_sum(sums, &wanted);

	if (!sum) {
		sum = g_memdup2(&wanted, sizeof(wanted));
		g_hash_table_add(sums->by_digest, sum);
		g_ptr_array_add(sums->all, sum);
		allowance_take(&sums->rows->query->allowance, SUM_BYTES, 1);
	}
	sum->has_several_pods |= !pod_is_same(sum->process->pod, sample->process->pod);
	sum->samples += sample->samples;
	sum->value += sample->value;
}

/* Cells may name a function that the rows have only in the rest of its object. */
static struct sum *find_row_of_cell(const struct bucket_sums *sums, struct sum cell)
{
	struct symbol rest = { .object = cell.symbol->object, .folded = true };
	struct sum *sum = find_sum(sums, &cell);

	cell.symbol = &rest;
	return sum ?: find_sum(sums, &cell);
}

static void add_cause(void *context, const struct sample *sample)
{
	struct bucket_sums *sums = context;
	struct sum *last = &sums->last_cell;

	if (!sample->diagnosis || sample->diagnosis->cause == CAUSE_UNSURE ||
	    sample->diagnosis->cause >= CAUSES)
		return;
	if (last->process != sample->process || last->symbol != sample->leaf.symbol ||
	    last->event != sums->event) {
		*last = (struct sum){ .process = sample->process,
				      .symbol = sample->leaf.symbol,
				      .event = sums->event };
		sums->row_of_last_cell = find_row_of_cell(sums, *last);
	}
	if (sums->row_of_last_cell)
		sums->row_of_last_cell->by_cause[sample->diagnosis->cause] += sample->value;
}

/* Cells are rounded and folded apart from the rows, so they may come to more than a row has. */
static void describe_causes(const struct sum *sum, json_object *row)
{
	json_object *names = json_add_array(row, "causes");
	json_object *values = json_add_array(row, "cause_values");
	int64_t known = 0;

	for (int cause = 0; cause < CAUSES; cause++)
		known += MAX(sum->by_cause[cause], 0);
	for (int cause = 0; cause < CAUSES; cause++) {
		int64_t value = sum->by_cause[cause];

		if (value > 0 && known > sum->value)
			value = (__int128)value * sum->value / known;
		if (value <= 0)
			continue;
		json_object_array_add(names, json_text(cause_name(cause)));
		json_object_array_add(values, json_object_new_int64(value));
	}
}

static void describe_workload(const struct sum *sum, json_object *row)
{
	const char *cgroup = sum->process->cgroup;
	const struct pod *pod = sum->has_several_pods ? NULL : sum->process->pod;
	/* Not process_workload(): outside any unit that is a name, and a row sums up many. */
	g_autofree char *workload = pod ? g_strdup(pod->workload) : cgroup_workload(cgroup);

	json_set_text(row, "workload", workload ?: cgroup);
	json_set_text(row, "namespace", pod ? pod->namespace : NULL);
	json_set_text(row, "pod", pod ? pod->name : NULL);
	json_set_text(row, "container", pod ? pod->container : NULL);
}

static void write_sums(const struct bucket_sums *sums, const struct coverage *coverages)
{
	struct fleet_rows *rows = sums->rows;
	g_autofree char *boot = reader_boot_id(query_reader(rows->query), sums->bucket->end - 1);

	ARRAY_FOR_EACH(const struct sum, sum, i, sums->all) {
		g_autoptr(json_object) row = NULL;

		if (sum->samples <= 0)
			continue;
		row = describe_key(sums, sum);
		json_set_double(row, "covered", to_seconds(coverages[sum->event].covered));
		json_set_int(row, "samples", sum->samples);
		json_set_int(row, "value", sum->value);
		json_set_text(row, "boot", boot ?: "");
		describe_workload(sum, row);
		describe_causes(sum, row);
		json_append_line(rows->file->text, row);
		rows->count++;
		if (!spool_settle(rows->file, i + 1, sums->all->len))
			break;
	}
}

void fleet_rows_write(struct fleet_rows *rows, const struct stored_bucket *bucket,
		      const struct coverage *coverages)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) by_digest = g_hash_table_new(g_int64_hash, g_int64_equal);
	struct bucket_sums sums = {
		.rows = rows, .bucket = bucket, .all = all, .by_digest = by_digest
	};
	/* Brief, since an hour's largest rows never change, and the rest may be folded later. */
	struct scan totals = {
		.details = DETAIL_PROCESS, .is_brief = true, .take = add_sample, .context = &sums
	};
	struct scan causes = { .details = DETAIL_PROCESS | DETAIL_CAUSE,
			       .take = add_cause,
			       .context = &sums };

	STRUCTS_FOR_EACH(const struct stored_event, stored, i, rows->events) {
		sums.event = i;
		totals.event = causes.event = stored->id;
		reader_scan(query_reader(rows->query), bucket, &totals);
		if (stored->event.source == EVENT_ESTIMATE)
			reader_scan(query_reader(rows->query), bucket, &causes);
	}
	write_sums(&sums, coverages);
}
