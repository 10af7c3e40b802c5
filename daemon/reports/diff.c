/* The `diff` method: what changed from one side to the other. */
#include <math.h>

#include "analysis/gate.h"
#include "common/clock.h"
#include "common/containers.h"
#include "keys/coarser_keys.h"
#include "reports/comparison.h"
#include "reports/cpu_time.h"

/* `record` starts its command, and holds it until the recording begins. */
#define COMMAND_HEAD_START NS_PER_S

static const char *const cpu_members[SIDES] = { "base_cpu", "target_cpu" };

/* Faster code can have more misses a second, so CPU time is shown beside the event. */
static void describe_cpu(struct cpu_time *const cpus[SIDES], const struct pair *pair,
			 json_object *out)
{
	for (int side = 0; side < SIDES; side++) {
		const struct cpu_time *cpu = cpus[side];
		const struct row *named = pair->rows[side] ?: pair->rows[!side];
		const struct row *row = named ? cpu_time_find(cpu, named->identity) : NULL;

		if (cpu)
			json_set_double(out, cpu_members[side],
					(double)(row ? row->value : 0) /
						cpu->profile->coverage.covered);
		else
			json_set_null(out, cpu_members[side]);
	}
}

static void describe_change(const struct contrast *contrast, bool of_totals, json_object *out)
{
	static const char *const members[SIDES][3] = {
		{ "base_rate", "base_samples", "base_value" },
		{ "target_rate", "target_samples", "target_value" },
	};
	const struct measure *const measures[SIDES] = { &contrast->base, &contrast->target };
	struct change change = contrast_change(contrast, of_totals);

	for (int side = 0; side < SIDES; side++) {
		json_set_double(out, members[side][0],
				(double)measures[side]->value / measures[side]->seconds);
		json_set_int(out, members[side][1], measures[side]->samples);
		json_set_int(out, members[side][2], measures[side]->value);
	}
	json_set_double(out, "change", change.target_rate - change.base_rate);
	json_set_double(out, "margin", change.margin);
	json_set_double(out, "ratio_low", change.ratio_low);
	json_set_double(out, "ratio_high", change.ratio_high);
	json_set_bool(out, "significant", change.significant);
}

static void describe_whole(const struct comparison *comparison, json_object *out)
{
	const struct contrast *cpu = comparison_cpu(comparison);
	const struct contrast *busy = cpu ?: &comparison->cpu;
	const struct measure *const measures[SIDES] = { &busy->base, &busy->target };
	json_object *total = json_add_object(out, "total");

	describe_change(&comparison->event, comparison->per_run, total);
	for (int side = 0; side < SIDES; side++)
		json_set_double(total, cpu_members[side],
				measures[side]->seconds > 0
					? (double)measures[side]->value /
						  (measures[side]->seconds * NS_PER_S)
					: NAN);
	if (cpu)
		describe_change(cpu, comparison->per_run, json_add_object(out, "cpu"));
	else
		json_set_null(out, "cpu");
	comparison_describe_headline(comparison, out);
}

static void describe_keys(const struct comparison *comparison, const struct pair *pair,
			  json_object *out)
{
	enum side shown = pair->rows[TARGET] ? TARGET : BASE;

	grouping_describe_row(comparison->groupings[shown], pair->rows[shown], out);
}

/* By the most telling of its members. The caller frees it. */
static char *name_row(const struct comparison *comparison, const struct pair *pair)
{
	static const char *const members[] = { "field", "type",	    "symbol", "file",
					       "cause", "level",    "thread", "comm",
					       "pod",	"workload", "cgroup", "object" };
	g_autoptr(json_object) row = json_object_new_object();

	describe_keys(comparison, pair, row);
	for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
		if (json_get_text(row, members[i]))
			return g_strdup_printf("the %s of '%.200s'", comparison->event.name,
					       json_get_text(row, members[i]));
	return g_strdup_printf("the %s of one row", comparison->event.name);
}

/* As opposed to a stretch of a service that was running already. */
static bool is_recorded_command(struct query *query, const struct profile *side)
{
	const struct selection all = { .caller = side->selection.caller,
				       .event = CLOCK_EVENT,
				       .recording = side->selection.recording,
				       .until = INT64_MAX };
	AUTO(profile) *processes = NULL;

	if (!all.recording || profile_load(query, &all, DETAIL_PROCESS, &processes) != 0)
		return false;
	ARRAY_FOR_EACH(const struct sample, entry, i, processes->entries)
		if (entry->process && entry->process->pid &&
		    entry->process->started < all.recording->recording.start - COMMAND_HEAD_START)
			return false;
	return true;
}

/* With no event named, the question is whether it got slower, so CPU time is judged too. */
static void judge(struct query *query, const struct comparison *comparison)
{
	struct gate gate = { .percent = param_get(query->params, fail_above),
			     .of_totals = comparison->per_run,
			     .event = &comparison->event,
			     .cpu = comparison_cpu(comparison),
			     .judges_cpu = !param_given(query->params, event),
			     .of_runs = comparison->of_runs,
			     .of_commands =
				     !comparison->per_run &&
				     is_recorded_command(query, comparison->profiles[BASE]) &&
				     is_recorded_command(query, comparison->profiles[TARGET]),
			     .sides_are_one = comparison->in_one_bucket };
	json_object *verdict = json_add_object(query->result, "gate");
	g_autofree char *row_name = NULL;
	g_autofree char *reason = NULL;
	enum gate_outcome outcome;
	struct contrast risen;

	STRUCTS_FOR_EACH(const struct pair, pair, i, comparison->pairs) {
		if (gate.risen_row || !gate_row_has_risen(&gate, &pair->change))
			continue;
		risen = comparison_contrast(comparison, pair->samples, pair->values);
		risen.name = row_name = name_row(comparison, pair);
		gate.risen_row = &risen;
	}
	outcome = gate_judge(&gate, &reason);
	json_set_text(verdict, "outcome", gate_outcome_name(outcome));
	json_set_text(verdict, "reason", reason);
	json_set_bool(query->result, "failed", outcome != GATE_PASSED);
}

static void describe(struct query *query, const struct comparison *comparison, size_t limit)
{
	const struct keys *keys = &comparison->groupings[BASE]->keys;
	struct cpu_time *cpus[SIDES];
	json_object *result = query->result;
	size_t count = MIN(comparison->pairs->len, limit);
	struct row_list *list;

	event_describe(&comparison->profiles[BASE]->event, json_add_object(result, "event"));
	keys_describe(keys, result);
	json_set_bool(result, "per_run", comparison->per_run);
	for (int side = 0; side < SIDES; side++) {
		comparison_describe_side(query, comparison, side,
					 json_add_object(result, side_names[side]));
		cpus[side] = cpu_time_create(query, comparison->profiles[side], keys);
	}
	describe_whole(comparison, result);
	list = query_add_list(query, result, "rows", count);
	for (size_t i = 0; i < count; i++) {
		const struct pair *pair = &g_array_index(comparison->pairs, struct pair, i);
		struct contrast contrast =
			comparison_contrast(comparison, pair->samples, pair->values);
		json_object *row = json_object_new_object();

		describe_keys(comparison, pair, row);
		describe_change(&contrast, comparison->per_run, row);
		describe_cpu(cpus, pair, row);
		if (keys_have(keys, KEY_level)) {
			row_describe_latency(pair->rows[BASE], "base_latency_ns", row);
			row_describe_latency(pair->rows[TARGET], "latency_ns", row);
		}
		if (!row_list_add(list, row))
			break;
	}
	json_set_int(result, "more_rows", comparison->pairs->len - count);
	coarser_keys_note(query, keys, comparison->profiles[BASE], comparison->profiles[TARGET]);
	for (int side = 0; side < SIDES; side++)
		g_clear_pointer(&cpus[side], cpu_time_destroy);
}

int diff_report(struct query *query)
{
	AUTO(comparison) *comparison = NULL;
	struct keys keys;
	int result = keys_parse(query, "symbol", &keys);

	if (result == 0 && keys.details & DETAIL_TIME)
		return error_set(&query->error, EINVAL,
				 "by: the two sides have no times in common, so leave out time");
	result = result ?: comparison_create(query, &keys, &comparison);
	if (result != 0)
		return result;
	describe(query, comparison, comparison->profiles[BASE]->selection.limit);
	if (param_given(query->params, fail_above))
		judge(query, comparison);
	return query_check(query);
}
