#include "server/methods.h"

#include <string.h>

#include "common/spelling.h"
#include "export/export.h"
#include "query/named_moments.h"
#include "reports/reports.h"
#include "server/counts.h"
#include "server/marks.h"
#include "server/pause.h"
#include "server/recordings.h"

#define PARAMS(...) ((const struct param[]){ __VA_ARGS__, { NULL, json_type_null } })

static const struct param filters[] = {
	{ "event", json_type_string },	    { "pid", json_type_int },
	{ "process_id", json_type_string }, { "comm", json_type_string },
	{ "cgroup", json_type_string },	    { "object", json_type_string },
	{ "symbol", json_type_string },	    { "kernel", json_type_boolean },
	{ "user", json_type_boolean },	    { "since", json_type_string },
	{ "until", json_type_string },	    { "limit", json_type_int },
	{ "record", json_type_string },	    { NULL, json_type_null },
};

/* Any request may say how its sender numbers processes. */
static const struct param common[] = {
	{ "pid_namespace", json_type_int },
	{ "pid_namespace_since", json_type_int },
	{ NULL, json_type_null },
};

#define COUNT_TARGET                     \
	{ "pid", json_type_int },        \
	{                                \
		"all", json_type_boolean \
	}

static const struct method methods[] = {
	{ .name = "status", .report = status_report },
	{ .name = "mark", .params = PARAMS({ "name", json_type_string }), .start = mark_start },
	{ .name = "pause",
	  .params = PARAMS({ "for", json_type_double }),
	  .needs_all = true,
	  .start = pause_start },
	{ .name = "resume", .needs_all = true, .start = resume_start },
	{ .name = "marks", .report = marks_report },
	{ .name = "record",
	  .params = PARAMS({ "pid", json_type_int }, { "for", json_type_double },
			   { "name", json_type_string }, { "event", json_type_string },
			   { "rate", json_type_int }, { "call_graph", json_type_string },
			   { "on_exec", json_type_boolean }),
	  .start = record_start },
	{ .name = "export",
	  .params = PARAMS({ "format", json_type_string }, { "by", json_type_string },
			   { "base", json_type_string }, { "target", json_type_string },
			   { "per_run", json_type_boolean }, { "closed", json_type_boolean },
			   { "after", json_type_string }, { "host", json_type_string }),
	  .takes_filters = true,
	  .report = export_report },
	{ .name = "record_stop",
	  .params = PARAMS({ "name", json_type_string }),
	  .start = record_stop_start },
	{ .name = "recordings", .report = recordings_report },
	{ .name = "diff",
	  .params = PARAMS({ "base", json_type_string }, { "target", json_type_string },
			   { "by", json_type_string }, { "fail_above", json_type_double },
			   { "per_run", json_type_boolean }),
	  .takes_filters = true,
	  .report = diff_report },
	{ .name = "query",
	  .params = PARAMS({ "by", json_type_string }, { "callers", json_type_boolean },
			   { "calltree", json_type_boolean }),
	  .takes_filters = true,
	  .report = query_report },
	{ .name = "top",
	  .params = PARAMS({ "by", json_type_string }),
	  .takes_filters = true,
	  .report = top_report },
	{ .name = "types", .takes_filters = true, .report = types_report },
	{ .name = "layout",
	  .params = PARAMS({ "type", json_type_string }, { "suggest", json_type_boolean }),
	  .takes_filters = true,
	  .report = layout_report },
	{ .name = "annotate", .takes_filters = true, .report = annotate_report },
	{ .name = "icache", .takes_filters = true, .report = icache_report },
	{ .name = "order", .takes_filters = true, .report = order_report },
	{ .name = "events",
	  .params = PARAMS({ "event", json_type_string }, { "for_cpu", json_type_string }),
	  .start = counts_events },
	{ .name = "stat",
	  .params =
		  PARAMS(COUNT_TARGET, { "event", json_type_string }, { "for", json_type_double }),
	  .start = counts_stat },
	{ .name = "topdown",
	  .params = PARAMS(COUNT_TARGET, { "for", json_type_double }),
	  .start = counts_topdown },
	{ .name = "count_start",
	  .params = PARAMS(COUNT_TARGET, { "event", json_type_string },
			   { "topdown", json_type_boolean }, { "on_exec", json_type_boolean }),
	  .start = counts_start },
	{ .name = "count_read",
	  .params = PARAMS({ "since_last", json_type_boolean }),
	  .start = counts_read },
	{ .name = "count_stop",
	  .params = PARAMS({ "since_last", json_type_boolean }),
	  .start = counts_stop },
};

const struct method *methods_find(const char *name, struct error *error)
{
	struct spelling guess = { .typed = name };

	for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
		if (g_str_equal(methods[i].name, name))
			return &methods[i];
		spelling_consider(&guess, methods[i].name);
	}
	error_format(error, "there is no method '%.100s': %s", name,
		     spelling_advice(&guess, "", "see the protocol's schema"));
	return NULL;
}

static const struct param *find_param(const struct method *method, struct spelling *guess)
{
	const struct param *const lists[] = { method->params,
					      method->takes_filters ? filters : NULL, common };

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		for (const struct param *param = lists[i]; param && param->name; param++) {
			if (g_str_equal(param->name, guess->typed))
				return param;
			spelling_consider(guess, param->name);
		}
	}
	return NULL;
}

static bool has_type(json_object *value, json_type type)
{
	if (json_object_is_type(value, json_type_int) && type == json_type_double)
		return true;
	return !value || (json_object_is_type(value, type) && !json_holds_nul(value));
}

int methods_check_params(const struct method *method, json_object *params, struct error *error)
{
	if (!params)
		return 0;
	json_object_object_foreach(params, name, value) {
		struct spelling guess = { .typed = name };
		const struct param *param = find_param(method, &guess);

		if (!param)
			return error_set(error, EINVAL, "%s has no parameter '%.100s': %s",
					 method->name, name,
					 spelling_advice(&guess, "", "see the protocol's schema"));
		if (!has_type(value, param->type))
			return error_set(error, EINVAL, "%s: the value must be of type %s", name,
					 json_type_to_name(param->type));
	}
	return 0;
}
