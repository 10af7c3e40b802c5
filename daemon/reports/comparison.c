#include "reports/comparison.h"

#include <math.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/units.h"
#include "reports/sides.h"

#define UNLIKE_DURATIONS 1.2
#define WHOLE_ENOUGH 0.9

static const char *const side_names[SIDES] = { "base", "target" };

int comparison_parse(struct query *query, struct selection selections[SIDES])
{
	int result = selection_parse(query, &selections[BASE]);

	if (result == 0 && (selections[BASE].has_range || selections[BASE].recording))
		return error_set(&query->error, EINVAL,
				 "base and target say what is compared, so leave out since, until "
				 "and record");
	selections[TARGET] = selections[BASE];
	for (int side = 0; side < SIDES && result == 0; side++)
		result = side_parse(query, side_names[side], &selections[side]);
	return result;
}

struct change comparison_measure(const struct comparison *comparison, const int64_t samples[SIDES],
				 const int64_t values[SIDES])
{
	struct measure measures[SIDES];

	for (int side = 0; side < SIDES; side++) {
		const struct profile *own = comparison->profiles[side];
		const struct profile *sampled = own->samples ? own : comparison->profiles[!side];
		double seconds = (double)own->coverage.covered / NS_PER_S;

		measures[side] = (struct measure){ .samples = samples[side],
						   .value = values[side],
						   .seconds = comparison->per_run ? 1 : seconds,
						   .period = (double)sampled->value /
							     MAX(sampled->samples, 1) };
	}
	return change_between(&measures[BASE], &measures[TARGET]);
}

static GBytes *loose_identity(const struct grouping *grouping, const struct row *row)
{
	GByteArray *identity = g_byte_array_new();

	for (size_t i = 0; i < grouping->keys.count && row->example; i++) {
		const struct key *key = grouping->keys.keys[i];

		(key->identify_loosely ?: key->identify)(grouping->states[i], row->example,
							 identity);
	}
	return g_byte_array_free_to_bytes(identity);
}

/* The rows not yet matched, by identity. One that several rows share leads to NULL. */
static GHashTable *index_rows(const struct grouping *grouping, GHashTable *partners, bool loosely)
{
	GHashTable *index = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						  (GDestroyNotify)g_bytes_unref, NULL);

	ARRAY_FOR_EACH(struct row, row, i, grouping->rows) {
		GBytes *identity;

		if (g_hash_table_contains(partners, row))
			continue;
		identity = loosely ? loose_identity(grouping, row) : g_bytes_ref(row->identity);
		g_hash_table_insert(index, identity,
				    g_hash_table_contains(index, identity) ? NULL : row);
	}
	return index;
}

static void match(const struct comparison *comparison, GHashTable *partners, bool loosely)
{
	g_autoptr(GHashTable) bases = index_rows(comparison->groupings[BASE], partners, loosely);
	g_autoptr(GHashTable) targets =
		index_rows(comparison->groupings[TARGET], partners, loosely);
	GHashTableIter each;
	void *identity, *base;

	for (g_hash_table_iter_init(&each, bases);
	     g_hash_table_iter_next(&each, &identity, &base);) {
		void *target = g_hash_table_lookup(targets, identity);

		if (base && target) {
			g_hash_table_insert(partners, base, target);
			g_hash_table_insert(partners, target, base);
		}
	}
}

static int compare_pairs(const void *a, const void *b)
{
	const struct change *left = &((const struct pair *)a)->change,
			    *right = &((const struct pair *)b)->change;
	double left_size = fabs(left->target_rate - left->base_rate);
	double right_size = fabs(right->target_rate - right->base_rate);

	return right->significant - left->significant
		       ?: (left_size < right_size) - (left_size > right_size);
}

static void add_pair(struct comparison *comparison, const struct row *base,
		     const struct row *target)
{
	struct pair pair = { .rows = { base, target } };

	for (int side = 0; side < SIDES; side++) {
		pair.samples[side] = pair.rows[side] ? pair.rows[side]->samples : 0;
		pair.values[side] = pair.rows[side] ? pair.rows[side]->value : 0;
	}
	pair.change = comparison_measure(comparison, pair.samples, pair.values);
	g_array_append_val(comparison->pairs, pair);
}

static void pair_rows(struct comparison *comparison)
{
	g_autoptr(GHashTable) partners = id_table_create(NULL);
	struct pair *total = &comparison->total;

	/* A new build may lie at another path, and a new run has another pid. */
	match(comparison, partners, false);
	match(comparison, partners, true);
	ARRAY_FOR_EACH(const struct row, base, i, comparison->groupings[BASE]->rows)
		add_pair(comparison, base, g_hash_table_lookup(partners, base));
	ARRAY_FOR_EACH(const struct row, target, i, comparison->groupings[TARGET]->rows)
		if (!g_hash_table_contains(partners, target))
			add_pair(comparison, NULL, target);
	g_array_sort(comparison->pairs, compare_pairs);
	for (int side = 0; side < SIDES; side++) {
		total->samples[side] = comparison->profiles[side]->samples;
		total->values[side] = comparison->profiles[side]->value;
	}
	total->change = comparison_measure(comparison, total->samples, total->values);
}

/* Work that is done sooner shows as a higher rate, and work that is half seen as half as much. */
static void note_durations(struct query *query, const struct comparison *comparison)
{
	int64_t base = comparison->profiles[BASE]->coverage.covered,
		target = comparison->profiles[TARGET]->coverage.covered;

	if (!comparison->per_run && MAX(base, target) > UNLIKE_DURATIONS * MIN(base, target) &&
	    side_is_run(query, side_names[BASE]) && side_is_run(query, side_names[TARGET]))
		query_note(query,
			   "The base ran for %s and the target for %s. If they did the same job, "
			   "rates mislead: --per-run compares their totals.",
			   units_duration(base).text, units_duration(target).text);
	for (int side = 0; side < SIDES && comparison->per_run; side++) {
		const struct profile *profile = comparison->profiles[side];

		if (profile->coverage.covered < WHOLE_ENOUGH * (profile->to - profile->from))
			query_note(query,
				   "The %s was sampled for only %s of its %s, so its totals may "
				   "be too low.",
				   side_names[side], units_duration(profile->coverage.covered).text,
				   units_duration(profile->to - profile->from).text);
	}
}

static int refuse_uncovered(struct query *query, const struct selection *selection,
			    const char *what, const char *event)
{
	g_autofree char *side = side_describe(query, what, selection);

	return error_set(
		&query->error, ENODATA,
		"%s: there is no %s data %s; `cachectl query --by time` shows what there is", what,
		event, side);
}

static int load_side(struct query *query, struct selection selection, const struct keys *keys,
		     int side, struct comparison *comparison)
{
	const struct profile *base = comparison->profiles[BASE];
	struct profile *profile = NULL;
	int result;

	if (base)
		selection.event = base->event.name;
	result = profile_load(query, &selection, keys->details, &profile);
	if (result != 0)
		return result;
	comparison->profiles[side] = profile;
	if (!profile->coverage.covered)
		return refuse_uncovered(query, &selection, side_names[side], profile->event.name);
	if (base && !event_is_same(&base->event, &profile->event))
		return error_set(&query->error, EDOM,
				 "%s was %s on %s, then %s on %s: unlike events cannot be compared",
				 base->event.name, base->event.native, base->event.cpu,
				 profile->event.native, profile->event.cpu);
	return grouping_create(query, profile, keys, &comparison->groupings[side]);
}

int comparison_create(struct query *query, const struct selection selections[SIDES],
		      const struct keys *keys, struct comparison **created)
{
	AUTO(comparison) *comparison = g_new0(struct comparison, 1);

	comparison->per_run = json_get_bool(query->params, "per_run");
	comparison->pairs = g_array_new(FALSE, FALSE, sizeof(struct pair));
	for (int side = 0; side < SIDES; side++) {
		int result = load_side(query, selections[side], keys, side, comparison);

		if (result != 0)
			return result;
	}
	pair_rows(comparison);
	note_durations(query, comparison);
	*created = g_steal_pointer(&comparison);
	return 0;
}

void comparison_destroy(struct comparison *comparison)
{
	for (int side = 0; side < SIDES; side++) {
		g_clear_pointer(&comparison->groupings[side], grouping_destroy);
		g_clear_pointer(&comparison->profiles[side], profile_destroy);
	}
	g_array_unref(comparison->pairs);
	g_free(comparison);
}
