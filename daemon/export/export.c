#include "export/export.h"

#include <sys/utsname.h>

#include "common/spelling.h"
#include "pmu/pmu.h"

static const struct format {
	const char *name;
	export_writer *write;
	bool takes_keys;
	bool takes_sides;
	bool is_for_fleets;
} formats[] = {
	{ .name = "pprof", .write = export_pprof },
	{ .name = "callgrind", .write = export_callgrind },
	{ .name = "folded", .write = export_folded },
	{ .name = "flamegraph", .write = export_flamegraph, .takes_sides = true },
	{ .name = "perf-script", .write = export_perf_script },
	{ .name = "csv", .write = export_csv, .takes_keys = true },
	{ .name = "jsonl", .write = export_jsonl, .takes_keys = true, .is_for_fleets = true },
};

static const struct format *find_format(const char *name, struct error *error)
{
	g_autoptr(GString) choices = g_string_new("choose from ");
	struct spelling guess = { .typed = name ?: "" };

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
		if (g_ascii_strcasecmp(formats[i].name, guess.typed) == 0)
			return &formats[i];
		spelling_consider(&guess, formats[i].name);
		g_string_append_printf(choices, "%s%s", i ? ", " : "", formats[i].name);
	}
	if (name)
		error_format(error, "format: there is no '%.100s': %s", name,
			     spelling_advice(&guess, "", choices->str));
	else
		error_format(error, "format is missing: %s", choices->str);
	return NULL;
}

int export_load(struct query *query, const struct selection *selection, unsigned int details,
		struct profile **profile)
{
	int result = profile_load(query, selection, details, profile);

	if (result == 0)
		profile_describe(query, *profile, query->result);
	return result;
}

static int check_options(struct query *query, const struct format *format)
{
	const json_object *params = query->params;
	bool closed = json_get_bool(params, "closed");

	if (!format->takes_keys && (json_get(params, "by") || json_get_int(params, "limit")))
		return error_set(&query->error, EINVAL,
				 "%s holds every stack: by and limit are for csv and jsonl",
				 format->name);
	if (!format->takes_sides && (json_get(params, "base") || json_get(params, "target")))
		return error_set(&query->error, EINVAL,
				 "only a flamegraph compares a base and a target");
	if (json_get_bool(params, "per_run") && !json_get(params, "base"))
		return error_set(&query->error, EINVAL,
				 "per-run says how to compare: give a base and a target too");
	if (!format->is_for_fleets && (closed || json_get(params, "host")))
		return error_set(&query->error, EINVAL, "closed and host are for jsonl");
	if (!closed && json_get(params, "after"))
		return error_set(&query->error, EINVAL,
				 "after is a position among closed buckets: give closed too");
	return 0;
}

static int write_selection(struct query *query, const struct format *format, GString *out)
{
	struct selection selection;
	int result = selection_parse(query, &selection);

	if (!json_get(query->params, "limit"))
		selection.limit = SIZE_MAX;
	return result ?: format->write(query, &selection, out);
}

int export_report(struct query *query)
{
	const json_object *params = query->params;
	const struct format *format = find_format(json_get_text(params, "format"), &query->error);
	g_autoptr(GString) file = g_string_new(NULL);
	int result = format ? check_options(query, format) : -EINVAL;

	if (result != 0)
		return result;
	result = json_get_bool(params, "closed") ? export_closed(query, file)
						 : write_selection(query, format, file);
	if (result != 0)
		return result;
	json_set_text(query->result, "format", format->name);
	json_set_int(query->result, "bytes", file->len);
	query->body = g_steal_pointer(&file);
	return 0;
}

char *export_describe_event(const struct event *event)
{
	const char *addresses = event->precise ? "exact addresses" : "addresses skid";

	if (event->source == EVENT_ESTIMATE)
		return g_strdup_printf("%s: %s", event->name, event->description);
	return g_strdup_printf("%s: %s (%s, %s)", event->name, event->description, event->native,
			       addresses);
}

void export_describe_row_event(const struct event *event, json_object *row)
{
	json_set_text(row, "event", event->name);
	json_set_text(row, "native", event->native);
	json_set_text(row, "unit", event->unit);
	json_set_text(row, "source", event_source_name(event));
}

int origin_init(struct origin *origin, struct query *query)
{
	const char *name = json_get_text(query->params, "host");
	AUTO(pmu_host) *machine = NULL;
	struct utsname system;

	if (name && (!*name || strlen(name) > MAX_HOST_NAME))
		return error_set(&query->error, EINVAL, "host: give a name of 1 to %d bytes",
				 MAX_HOST_NAME);
	uname(&system);
	machine = pmu_host_create("/");
	g_strlcpy(origin->host, name ?: system.nodename, sizeof(origin->host));
	g_strlcpy(origin->cpu, pmu_host_cpu(machine), sizeof(origin->cpu));
	return 0;
}

void origin_describe(const struct origin *origin, const struct event *event, json_object *row)
{
	json_set_text(row, "host", origin->host);
	/* A hardware event remembers the CPU that counted it, which a VM may since have left. */
	json_set_text(row, "cpu_model", event->cpu[0] ? event->cpu : origin->cpu);
}
