#include "server/count_report.h"

#include <inttypes.h>
#include <math.h>

#include "common/units.h"
#include "query/event_choice.h"

#define FRONT_END_EVENTS "FRONTEND_RETIRED."

static const char *const state_names[] = {
	[READING_EXACT] = "exact",
	[READING_SCALED] = "scaled",
	[READING_NOT_COUNTED] = "not-counted",
	[READING_DEAD] = "dead",
};

static void describe_event(json_object *object, const struct event *event)
{
	json_set_text(object, "unit", event->unit);
	json_set_text(object, "source", event_source_name(event));
	json_set_text(object, "native", event->native);
	json_set_bool(object, "generic", event->generic);
	json_set_text(object, "description", event->description);
}

static void describe_cpu(json_object *report, const struct counting_reply *reply)
{
	json_set_text(report, "cpu", reply->cpu);
	json_set_text(report, "model", *reply->model ? reply->model : NULL);
}

static void add_left_out(json_object *left_out, const char *name, const char *reason)
{
	json_object *object = json_append_object(left_out);

	json_set_text(object, "name", name);
	json_set_text(object, "reason", reason);
}

static void add_note(json_object *notes, const char *note)
{
	json_object_array_add(notes, json_text(note));
}

static json_object *add_common_notes(json_object *report, const struct counting_reply *reply)
{
	json_object *notes = json_add_array(report, "notes");

	if (reply->may_miss_threads)
		add_note(notes, "Threads kept starting while the counters were opened, so some may "
				"be missing.");
	if (reply->had_children)
		add_note(notes, "The children that the process already had are not counted; give "
				"each its own --pid.");
	if (reply->never_started && reply->ended)
		add_note(notes,
			 "The kernel lets nobody count a program that starts with raised "
			 "privileges, such as a set-user-ID one, or that its user may not read.");
	return notes;
}

static void add_count(json_object *counts, const struct counting_entry *entry, bool recent,
		      bool started)
{
	const struct counter_reading *reading = recent ? &entry->recent : &entry->total;
	enum reading_state state = started ? reading_state(&entry->event, reading, &entry->total,
							   entry->known_to_count)
					   : READING_NOT_COUNTED;
	json_object *count = json_append_object(counts);

	json_set_text(count, "event", entry->event.name);
	if (state == READING_SCALED)
		json_set_int(count, "value", reading_scaled(reading));
	else
		json_set_int_if(state == READING_EXACT, count, "value", reading->value);
	json_set_text(count, "state", state_names[state]);
	json_set_double(count, "coverage",
			state == READING_EXACT ? 1 : started * reading_coverage(reading));
	json_set_bool(count, "user_only", entry->user_only);
	describe_event(count, &entry->event);
}

static void add_uncounted(json_object *report, const struct counting_reply *reply)
{
	json_object *left_out = json_add_array(report, "left_out");

	for (uint32_t i = 0; i < reply->entry_count; i++)
		if (*reply->entries[i].cannot_count)
			add_left_out(left_out, reply->entries[i].event.name,
				     reply->entries[i].cannot_count);
}

json_object *count_report_start(const struct counting_reply *reply)
{
	json_object *report = json_object_new_object();

	add_uncounted(report, reply);
	return report;
}

json_object *count_report_stat(const struct counting_reply *reply, bool recent)
{
	json_object *report = json_object_new_object();
	json_object *counts = json_add_array(report, "counts");

	for (uint32_t i = 0; i < reply->entry_count; i++)
		if (!*reply->entries[i].cannot_count)
			add_count(counts, &reply->entries[i], recent, !reply->never_started);
	add_uncounted(report, reply);
	json_set_double(report, "time", (double)reply->elapsed / NS_PER_S);
	json_set_double(report, "elapsed",
			(double)(recent ? reply->recent_elapsed : reply->elapsed) / NS_PER_S);
	json_set_bool(report, "ended", reply->ended);
	add_common_notes(report, reply);
	return report;
}

static bool is_sampled(const struct event_list *sampled, const char *name)
{
	for (unsigned int i = 0; sampled && i < sampled->count; i++)
		if (event_list_shows(sampled, i) && g_str_equal(sampled->events[i].name, name))
			return true;
	return false;
}

static void add_nodes(json_object *nodes, const struct topdown *result)
{
	for (enum topdown_node node = 0; node < TOPDOWN_NODES; node++) {
		enum topdown_node parent = topdown_node_parent(node);
		json_object *object;

		if (isnan(result->shares[node]))
			continue;
		object = json_append_object(nodes);
		json_set_text(object, "name", topdown_node_name(node));
		json_set_text(object, "parent", parent == node ? NULL : topdown_node_name(parent));
		json_set_double(object, "share", result->shares[node]);
		json_set_text(object, "description", topdown_node_description(node));
	}
}

/* Intel's front-end events share a register, and a recording cannot take it from the daemon. */
static const char *locating_event(const struct counting_reply *reply,
				  const struct event_list *sampled)
{
	const char *best = reply->topdown.event_to_sample;

	if (!g_str_has_prefix(best, FRONT_END_EVENTS) || is_sampled(sampled, best))
		return best;
	for (unsigned int i = 0; sampled && i < sampled->count; i++)
		if (g_str_has_prefix(sampled->events[i].native, FRONT_END_EVENTS))
			return sampled->events[i].name;
	return best;
}

/* Suggests `query` for an event that the daemon samples, and `record` for any other. */
static char *locating_command(const struct counting_reply *reply, const struct event_list *sampled)
{
	const char *event = locating_event(reply, sampled);

	if (is_sampled(sampled, event) && reply->pid)
		return g_strdup_printf("cachectl query --event %s --pid %d --by symbol", event,
				       reply->pid);
	if (is_sampled(sampled, event))
		return g_strdup_printf("cachectl query --event %s --since 1m", event);
	if (reply->pid && !reply->ended)
		return g_strdup_printf("cachectl record --event %s --pid %d --for 10s", event,
				       reply->pid);
	return g_strdup_printf("cachectl record --event %s -- COMMAND", event);
}

static double add_topdown_notes(json_object *notes, const struct counting_reply *reply)
{
	double coverage = 1;

	for (uint32_t i = 0; i < reply->entry_count; i++)
		coverage = MIN(coverage, reading_coverage(&reply->entries[i].total));
	if (coverage < 1) {
		g_autofree char *note = g_strdup_printf(
			"These are estimates: events took turns, some for only %s of the time.",
			units_percent(coverage).text);

		add_note(notes, note);
	}
	if (reply->entries[0].user_only)
		add_note(notes, "Only user mode was counted.");
	if (*reply->topdown.caveat)
		add_note(notes, reply->topdown.caveat);
	return coverage;
}

json_object *count_report_topdown(const struct counting_reply *reply,
				  const struct event_list *sampled)
{
	enum topdown_node bottleneck = topdown_bottleneck(&reply->topdown.result);
	json_object *report = json_object_new_object();
	json_object *nodes = json_add_array(report, "nodes");
	json_object *notes = add_common_notes(report, reply);
	g_autofree char *command = NULL;

	describe_cpu(report, reply);
	add_nodes(nodes, &reply->topdown.result);
	if (json_length(nodes))
		command = locating_command(reply, sampled);
	json_set_text(report, "unit", reply->topdown.unit);
	json_set_double(report, "elapsed", (double)reply->elapsed / NS_PER_S);
	json_set_double(report, "coverage", add_topdown_notes(notes, reply));
	json_set_text(report, "bottleneck",
		      bottleneck == TOPDOWN_NODES ? NULL : topdown_node_name(bottleneck));
	json_set_text(report, "event", command ? locating_event(reply, sampled) : NULL);
	json_set_text(report, "command", command);
	if (!command)
		add_note(notes, "Nothing was counted: the target did not run for long enough, or a "
				"hypervisor hides these events.");
	return report;
}

static void set_hex(json_object *object, const char *key, uint64_t value)
{
	char text[24];

	g_snprintf(text, sizeof(text), "0x%" PRIx64, value);
	json_set_text(object, key, text);
}

static void add_event(json_object *events, const struct counting_entry *entry,
		      const struct event_list *sampled)
{
	json_object *event = json_append_object(events);

	json_set_text(event, "name", entry->event.name);
	describe_event(event, &entry->event);
	set_hex(event, "config", entry->event.config);
	set_hex(event, "config1", entry->event.config1);
	json_set_bool(event, "precise", entry->event.precise && !*entry->cannot_sample);
	json_set_bool(event, "can_sample", !*entry->cannot_sample);
	json_set_bool(event, "can_count", !*entry->cannot_count);
	json_set_bool(event, "sampled", is_sampled(sampled, entry->event.name));
	if (*entry->counted_as)
		json_set_text(event, "counted_as", entry->counted_as);
	if (*entry->cannot_sample || *entry->cannot_count)
		json_set_text(event, "reason",
			      *entry->cannot_sample ? entry->cannot_sample : entry->cannot_count);
}

json_object *count_report_events(const struct counting_reply *reply,
				 const struct event_list *sampled)
{
	json_object *report = json_object_new_object();
	json_object *events = json_add_array(report, "events");
	json_object *left_out = json_add_array(report, "left_out");

	describe_cpu(report, reply);
	json_set_bool(report, "tried", sampled);
	for (uint32_t i = 0; i < reply->entry_count; i++) {
		const struct counting_entry *entry = &reply->entries[i];

		if (*entry->cannot_sample && *entry->cannot_count)
			add_left_out(left_out, entry->event.name, entry->cannot_sample);
		else
			add_event(events, entry, sampled);
	}
	return report;
}
