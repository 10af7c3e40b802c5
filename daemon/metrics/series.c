#include "metrics/series.h"

#include <math.h>
#include <string.h>

#include "common/clock.h"
#include "common/containers.h"

#define HALF_LIFE (300 * NS_PER_S)
#define IDLE_FOR (3600 * NS_PER_S)
/* Near-equal series would otherwise swap places at every scrape. */
#define LISTED_BONUS 2
/* With fewer, the hottest of an idle group would be a new series at every sample. */
#define MIN_SAMPLES_FOR_GROUP 10

struct series_table {
	GHashTable *by_labels;
	GHashTable *by_id;
	struct series_limits limits;
	/* By a hash of the labels: the highest value of a forgotten series, to start from. */
	int64_t *floors;
};

static void series_destroy(void *element)
{
	g_free(((struct series *)element)->labels);
	g_free(element);
}

struct series_table *series_table_create(struct series_limits limits)
{
	struct series_table *table = g_new(struct series_table, 1);

	*table = (struct series_table){
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, series_destroy),
		id_table_create(NULL), limits, g_new0(int64_t, limits.kept)
	};
	return table;
}

void series_table_destroy(struct series_table *table)
{
	g_hash_table_unref(table->by_labels);
	g_hash_table_unref(table->by_id);
	g_free(table->floors);
	g_free(table);
}

static int64_t *floor_of(const struct series_table *table, const char *labels)
{
	return &table->floors[hash_mix(0, g_str_hash(labels)) % table->limits.kept];
}

static void cool(struct series *series, int64_t now)
{
	if (series->cooled != now)
		series->heat *= exp2((double)(series->cooled - now) / HALF_LIFE);
	series->cooled = now;
}

static int hottest_first(const void *left, const void *right)
{
	const struct series *a = *(struct series *const *)left, *b = *(struct series *const *)right;
	double first = a->heat * (a->is_listed ? LISTED_BONUS : 1);
	double second = b->heat * (b->is_listed ? LISTED_BONUS : 1);

	return COMPARE(second, first);
}

static GPtrArray *by_heat(const struct series_table *table, int64_t now)
{
	GPtrArray *ranked = g_ptr_array_new();

	HASH_FOR_EACH(struct series, series, iter, table->by_labels) {
		cool(series, now);
		g_ptr_array_add(ranked, series);
	}
	g_ptr_array_sort(ranked, hottest_first);
	return ranked;
}

/* Counts it as one of its group's, and says whether it is among the first. */
static bool leads_group(const struct series_table *table, GHashTable *counts,
			const struct series *series)
{
	guint before;

	if (series->samples < MIN_SAMPLES_FOR_GROUP)
		return false;
	before = GPOINTER_TO_UINT(g_hash_table_lookup(counts, ID_KEY(series->group)));
	g_hash_table_insert(counts, ID_KEY(series->group), GUINT_TO_POINTER(before + 1));
	return before < table->limits.shown_in_group;
}

/* Every series: first the `*shown` that are to be shown, then the rest, the hottest first. */
static GPtrArray *rank(const struct series_table *table, int64_t now, guint *shown)
{
	g_autoptr(GPtrArray) all = by_heat(table, now);
	g_autoptr(GHashTable) counts = id_table_create(NULL);
	GPtrArray *ranked = g_ptr_array_sized_new(all->len), *rest = g_ptr_array_new();
	guint most = table->limits.shown + table->limits.shown_for_groups;

	ARRAY_FOR_EACH(struct series, series, i, all) {
		bool is_shown =
			ranked->len < most && series->heat > 0 && now - series->heated < IDLE_FOR &&
			(leads_group(table, counts, series) || ranked->len < table->limits.shown);

		g_ptr_array_add(is_shown ? ranked : rest, series);
	}
	*shown = ranked->len;
	g_ptr_array_extend_and_steal(ranked, rest);
	return ranked;
}

static void forget_colder_half(struct series_table *table, int64_t now)
{
	guint shown;
	g_autoptr(GPtrArray) ranked = rank(table, now, &shown);

	for (guint i = ranked->len / 2; i < ranked->len; i++) {
		const struct series *series = g_ptr_array_index(ranked, i);
		int64_t *floor = floor_of(table, series->labels);

		*floor = MAX(*floor, series->shown);
		g_hash_table_remove(table->by_id, ID_KEY(series->id));
		g_hash_table_remove(table->by_labels, series->labels);
	}
}

static void grow(struct series *series, int64_t value, int64_t now)
{
	cool(series, now);
	series->value += value;
	/* A series whose samples were all moved by corrections must not stay listed as hot. */
	series->heat = series->value > 0 ? MAX(series->heat + (double)value, 0) : 0;
	series->heated = now;
}

struct series *series_table_add(struct series_table *table, const char *labels, int64_t value,
				int64_t now)
{
	struct series *series = g_hash_table_lookup(table->by_labels, labels);

	if (!series && value <= 0)
		return NULL;
	if (!series) {
		if (g_hash_table_size(table->by_labels) >= table->limits.kept)
			forget_colder_half(table, now);
		series = g_new(struct series, 1);
		*series = (struct series){ .labels = g_strdup(labels),
					   .shown = *floor_of(table, labels),
					   .value = *floor_of(table, labels),
					   .cooled = now };
		g_hash_table_insert(table->by_labels, series->labels, series);
	}
	grow(series, value, now);
	return series;
}

void series_table_set_id(struct series_table *table, struct series *series, uint64_t id)
{
	g_hash_table_remove(table->by_id, ID_KEY(series->id));
	series->id = id;
	g_hash_table_insert(table->by_id, ID_KEY(id), series);
}

struct series *series_table_add_by_id(struct series_table *table, uint64_t id, int64_t value,
				      int64_t now)
{
	struct series *series = g_hash_table_lookup(table->by_id, ID_KEY(id));

	if (series)
		grow(series, value, now);
	return series;
}

static int by_labels(const void *left, const void *right)
{
	return strcmp((*(struct series *const *)left)->labels,
		      (*(struct series *const *)right)->labels);
}

GPtrArray *series_table_hottest(struct series_table *table, int64_t now)
{
	guint shown;
	g_autoptr(GPtrArray) ranked = rank(table, now, &shown);
	GPtrArray *listed = g_ptr_array_new();

	ARRAY_FOR_EACH(struct series, series, i, ranked) {
		series->is_listed = i < shown;
		if (!series->is_listed)
			continue;
		series->shown = MAX(series->shown, series->value);
		g_ptr_array_add(listed, series);
	}
	g_ptr_array_sort(listed, by_labels);
	return listed;
}
