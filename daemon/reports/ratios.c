#include "reports/ratios.h"

#include <math.h>

#include "common/containers.h"

/* With these, a ratio's standard error is under a fifth of it. */
#define MIN_SAMPLES 30
#define MIN_CYCLES 100000000
/* Two events can be compared only if they cover nearly the same time. */
#define MAX_COVERAGE_MISMATCH 0.1
/* Bounds the cycles that a lost count held: at most one sample's period, of any process. */
#define FAST_CYCLES_A_SECOND 5e9
#define MAX_LOST_SHARE 0.05

struct activity {
	GHashTable *instructions; /* by process id */
	GHashTable *cycles;
	double most_lost; /* cycles */
};

static bool rows_are_processes(const struct keys *keys)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->keys[i]->id != KEY_process && keys->keys[i]->id != KEY_comm)
			return false;
	return keys_have(keys, KEY_process);
}

/* Instructions are counted for a whole process, so a ratio needs all of its events too. */
static bool takes_all_code(const struct selection *selection)
{
	return may_see_kernel(selection->caller) && !selection_splits_processes(selection) &&
	       !selection->only_kernel && !selection->only_user;
}

/* Its coverage is nothing if the event was never counted. */
static struct coverage sum_by_process(struct query *query, const struct profile *like,
				      const char *event, GHashTable *sums)
{
	struct selection selection = like->selection;
	AUTO(profile) *profile = NULL;

	selection.event = event;
	FOR_EACH_FILTER(filter, i, &selection)
		if (!filter->has_process)
			selection.patterns[i] = NULL;
	selection.only_kernel = selection.only_user = false;
	selection.has_range = true;
	selection.since = like->from;
	selection.until = like->to;
	if (profile_load(query, &selection, key_get(KEY_process)->details, &profile) < 0)
		return (struct coverage){ 0 };
	ARRAY_FOR_EACH(const struct sample, entry, i, profile->entries) {
		void *id = ID_KEY(entry->process->id);

		if (!(entry->folded & key_get(KEY_process)->details))
			g_hash_table_insert(
				sums, id,
				ID_KEY((intptr_t)g_hash_table_lookup(sums, id) + entry->value));
	}
	return profile->coverage;
}

static void describe(const struct activity *activity, const struct row *row, bool comparable,
		     json_object *out)
{
	void *id = row->example ? ID_KEY(row->example->process->id) : NULL;
	int64_t instructions = (intptr_t)g_hash_table_lookup(activity->instructions, id);
	int64_t cycles = (intptr_t)g_hash_table_lookup(activity->cycles, id);
	bool enough = instructions && cycles >= MIN_CYCLES;
	bool whole = activity->most_lost <= MAX_LOST_SHARE * cycles;

	json_set_int_if(instructions, out, "instructions", instructions);
	json_set_int_if(cycles, out, "cycles", cycles);
	json_set_double(out, "ipc", enough ? (double)instructions / cycles : NAN);
	json_set_double(out, "per_kilo_instruction",
			enough && whole && comparable && row->samples >= MIN_SAMPLES
				? 1000.0 * row->value / instructions
				: NAN);
}

void ratios_add(struct query *query, const struct profile *profile, const struct grouping *grouping,
		json_object *rows)
{
	g_autoptr(GHashTable) instructions = id_table_create(NULL);
	g_autoptr(GHashTable) cycles = id_table_create(NULL);
	struct activity activity = { instructions, cycles, 0 };
	const struct error *absence =
		event_list_why_absent(query->context->events, COUNTED_INSTRUCTIONS);
	struct coverage counted;
	bool comparable;

	if (!json_length(rows) || !rows_are_processes(&grouping->keys) ||
	    profile->selection.recording || event_is_counted(&profile->event))
		return;
	counted = sum_by_process(query, profile, COUNTED_INSTRUCTIONS, instructions);
	if (absence && counted.covered <= (1 - MAX_COVERAGE_MISMATCH) * profile->coverage.covered)
		query_note(query, "IPC and counts per instruction are missing. Left out: %s.",
			   absence->text);
	if (!counted.covered)
		return;
	sum_by_process(query, profile, COUNTED_CYCLES, cycles);
	activity.most_lost = counted.lost * FAST_CYCLES_A_SECOND / query->health.rate;
	comparable = takes_all_code(&profile->selection) &&
		     !g_str_equal(profile->event.unit, "ns") &&
		     ABS(counted.covered - profile->coverage.covered) <
			     MAX_COVERAGE_MISMATCH * counted.covered;
	JSON_FOR_EACH(described, i, rows)
		describe(&activity, g_ptr_array_index(grouping->rows, i), comparable, described);
}
