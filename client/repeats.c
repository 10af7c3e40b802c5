#include "client/repeats.h"

#include <math.h>

/* Welford's running sums. */
struct spread {
	int64_t count;
	double mean;
	double squares;
	double least;
	double most;
};

struct repeats {
	json_object *summary;
	struct spread elapsed;
	struct spread *values; /* one for each of the summary's counts */
};

static void spread_add(struct spread *spread, double value)
{
	double step = value - spread->mean;

	spread->least = spread->count ? MIN(spread->least, value) : value;
	spread->most = spread->count ? MAX(spread->most, value) : value;
	spread->mean += step / ++spread->count;
	spread->squares += step * (value - spread->mean);
}

/* Of a sample, so there is none for a single run. */
static double spread_deviation(const struct spread *spread)
{
	return spread->count > 1 ? sqrt(spread->squares / (spread->count - 1)) : NAN;
}

struct repeats *repeats_create(void)
{
	return g_new0(struct repeats, 1);
}

void repeats_destroy(struct repeats *repeats)
{
	json_object_put(repeats->summary);
	g_free(repeats->values);
	g_free(repeats);
}

static json_object *find_count(const json_object *run, const char *event)
{
	json_object *counts = json_get(run, "counts");

	for (size_t i = 0; i < json_length(counts); i++)
		if (!g_strcmp0(json_get_text(json_object_array_get_idx(counts, i), "event"), event))
			return json_object_array_get_idx(counts, i);
	return NULL;
}

/* The mean is over the runs that have a value, and it is exact only if they all were. */
static void merge(json_object *summary, struct spread *spread, const json_object *count)
{
	if (!json_get(count, "value"))
		return;
	if (!spread->count ||
	    json_get_double(count, "coverage") < json_get_double(summary, "coverage")) {
		json_set_double(summary, "coverage", json_get_double(count, "coverage"));
		json_set_text(summary, "state", json_get_text(count, "state"));
	}
	spread_add(spread, json_get_double(count, "value"));
	json_set_int(summary, "value", llround(spread->mean));
	json_set_double(summary, "stddev", spread_deviation(spread));
	json_set_int(summary, "min", spread->least);
	json_set_int(summary, "max", spread->most);
	json_set_int(summary, "runs", spread->count);
}

void repeats_add(struct repeats *repeats, json_object *run)
{
	json_object *counts;

	if (!repeats->summary) {
		json_object_deep_copy(run, &repeats->summary, NULL);
		repeats->values = g_new0(struct spread, json_length(json_get(run, "counts")) + 1);
	}
	counts = json_get(repeats->summary, "counts");
	for (size_t i = 0; i < json_length(counts); i++) {
		json_object *summary = json_object_array_get_idx(counts, i);

		merge(summary, &repeats->values[i],
		      find_count(run, json_get_text(summary, "event")));
	}
	spread_add(&repeats->elapsed, json_get_double(run, "elapsed"));
	json_set_int(repeats->summary, "runs", repeats->elapsed.count);
	json_set_double(repeats->summary, "elapsed", repeats->elapsed.mean);
	json_set_double(repeats->summary, "elapsed_stddev", spread_deviation(&repeats->elapsed));
}

json_object *repeats_summary(const struct repeats *repeats)
{
	return repeats->summary;
}
