#include <inttypes.h>
#include <math.h>

#include "client/counting.h"
#include "client/report.h"
#include "common/clock.h"
#include "common/units.h"

#define SHORTEST_INTERVAL (10 * NS_PER_MS)
#define VALUE_WIDTH 17

/* Welford's running sums. */
struct spread {
	int64_t count;
	double mean;
	double squares;
	double least;
	double most;
};

/* The mean and the spread of several runs' counts. */
struct repeats {
	json_object *summary; /* like one run, with means, and `runs`, `stddev`, `min` and `max` */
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

/* The sample standard deviation, which a single run does not have. */
static double spread_deviation(const struct spread *spread)
{
	return spread->count > 1 ? sqrt(spread->squares / (spread->count - 1)) : NAN;
}

static void repeats_clear(struct repeats *repeats)
{
	json_object_put(repeats->summary);
	g_free(repeats->values);
}

static json_object *find_count(const json_object *run, const char *event)
{
	JSON_FOR_EACH(count, i, json_get(run, "counts"))
		if (!g_strcmp0(json_get_text(count, "event"), event))
			return count;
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

/* `run` is a result of count_stop, and stays the caller's. */
static void repeats_add(struct repeats *repeats, json_object *run)
{
	if (!repeats->summary) {
		repeats->summary = json_copy(run);
		repeats->values = g_new0(struct spread, json_length(json_get(run, "counts")) + 1);
	}
	JSON_FOR_EACH(summary, i, json_get(repeats->summary, "counts"))
		merge(summary, &repeats->values[i],
		      find_count(run, json_get_text(summary, "event")));
	spread_add(&repeats->elapsed, json_get_double(run, "elapsed"));
	json_set_int(repeats->summary, "runs", repeats->elapsed.count);
	json_set_double(repeats->summary, "elapsed", repeats->elapsed.mean);
	json_set_double(repeats->summary, "elapsed_stddev", spread_deviation(&repeats->elapsed));
}

/* Counts are exact, so they are shown in full: "1,234,567". */
static char *value_text(const json_object *count)
{
	GString *text = g_string_new(NULL);

	if (!json_get(count, "value")) {
		g_string_printf(text, "<%s>", report_text(count, "state"));
	} else if (g_str_equal(report_text(count, "unit"), "ns")) {
		g_string_printf(text, "%.3f ms", json_get_double(count, "value") / NS_PER_MS);
	} else {
		g_string_printf(text, "%" PRId64, json_get_int(count, "value"));
		for (gssize at = text->len - 3; at > 0; at -= 3)
			g_string_insert_c(text, at, ',');
	}
	if (g_str_equal(report_text(count, "state"), "scaled"))
		g_string_prepend_c(text, '~');
	return g_string_free(text, FALSE);
}

static void add_ratio(GString *text, const json_object *report, const json_object *count)
{
	double cycles = json_get_double(find_count(report, "cycles"), "value");
	double instructions = json_get_double(find_count(report, "instructions"), "value");
	double value = json_get_double(count, "value"),
	       elapsed = json_get_double(report, "elapsed");
	const char *unit = report_text(count, "unit");

	if (g_str_equal(unit, "ns") && elapsed)
		g_string_append_printf(text, "%.2f CPUs busy; ", value / NS_PER_S / elapsed);
	else if (g_str_equal(report_text(count, "event"), "instructions") && cycles)
		g_string_append_printf(text, "%.2f a cycle; ", value / cycles);
	else if (g_str_equal(unit, "misses") && instructions)
		g_string_append_printf(text, "%.2f per 1,000 instructions; ",
				       1000 * value / instructions);
}

static char *remarks(const json_object *report, const json_object *count)
{
	const char *state = report_text(count, "state"), *native = report_text(count, "native");
	bool is_hardware = g_str_equal(report_text(count, "source"), "hardware");
	GString *text = g_string_new(NULL);

	if (json_get(count, "value"))
		add_ratio(text, report, count);
	if (g_str_equal(state, "scaled"))
		g_string_append_printf(text, "estimated from %s of the time; ",
				       units_percent(json_get_double(count, "coverage")).text);
	else if (g_str_equal(state, "dead"))
		g_string_append(text, "it never fired: this CPU may not really count it; ");
	else if (g_str_equal(state, "not-counted") && is_hardware)
		g_string_append(text, "it never got a counter: see `cachectl pause`; ");
	if (json_get_bool(count, "user_only"))
		g_string_append(text, "user mode only; ");
	if (json_get_bool(count, "generic"))
		g_string_append_printf(text, "generic event %s; ", native);
	else if (!g_str_equal(native, report_text(count, "event")))
		g_string_append_printf(text, "%s; ", native);
	g_string_truncate(text, text->len ? text->len - 2 : 0);
	return g_string_free(text, FALSE);
}

static void print_counts(const json_object *report, bool timed)
{
	json_object *counts = json_get(report, "counts");
	bool repeated = json_get_int(report, "runs") > 1;
	AUTO(table) *table = table_create();

	if (timed)
		table_add_number_columns(table, "", NULL);
	table_add_number_columns(table, "", NULL);
	if (repeated)
		table_add_number_columns(table, "", NULL);
	table_add_text_column(table, "", CUT_NEVER);
	table_add_text_column(table, "", CUT_NEVER);
	JSON_FOR_EACH(count, i, counts) {
		g_autofree char *value = value_text(count), *remark = remarks(report, count);
		double mean = json_get_double(count, "value");

		if (timed)
			table_addf(table, "%9.3f s", json_get_double(report, "time"));
		table_addf(table, "%*s", VALUE_WIDTH, value);
		if (repeated && mean)
			table_addf(table, "+-%.2f%%",
				   100 * json_get_double(count, "stddev") / mean);
		else if (repeated)
			table_add(table, NULL);
		table_add(table, report_text(count, "event"));
		table_add(table, remark);
	}
	table_print(table);
}

static void print_heading(const struct invocation *invocation, const json_object *report)
{
	g_autofree char *command = g_strjoinv(" ", invocation->arguments);
	g_autofree char *target = NULL;
	struct short_text elapsed = units_duration(json_get_double(report, "elapsed") * NS_PER_S);
	int64_t pid = param_get(invocation->params, pid), runs = json_get_int(report, "runs");

	if (pid)
		target = g_strdup_printf("process %" PRId64 "%s", pid,
					 json_get_bool(report, "ended") ? " until it ended" : "");
	else if (param_given(invocation->params, all))
		target = g_strdup("all that the daemon samples");
	else
		target = g_strdup_printf("'%s' and its children", command);
	if (runs > 1)
		terminal_say("Counts for %s: the mean and standard deviation of %" PRId64
			     " runs of %s",
			     target, runs, elapsed.text);
	else
		terminal_say("Counts for %s, over %s", target, elapsed.text);
	putchar('\n');
}

static void print_interval(struct counting *counting, json_object *report)
{
	if (counting->invocation->json)
		report_print_json(report);
	else
		print_counts(report, true);
}

static void print_report(const struct counting *counting, json_object *report)
{
	if (counting->invocation->json) {
		if (!counting->interval)
			report_print_json(report);
		return;
	}
	if (!counting->interval) {
		print_heading(counting->invocation, report);
		print_counts(report, false);
	}
	if (json_length(json_get(report, "left_out")) || json_length(json_get(report, "notes")))
		putchar('\n');
	counting_print_left_out(json_get(report, "left_out"), "Not counted");
	report_print_notes(report);
}

static int read_options(struct counting *counting, struct error *error)
{
	const struct invocation *invocation = counting->invocation;
	const char *text = json_get_text(invocation->local, "interval");
	g_autofree char *interval = NULL;

	if (json_get(invocation->local, "repeat") && (text || !invocation->argument_count))
		return error_set(error, EINVAL,
				 "--repeat needs a command, and cannot go with --interval");
	if (!text)
		return 0;
	/* As in perf, a bare number is milliseconds. */
	interval = g_strconcat(text, text[strspn(text, "0123456789.")] ? "" : "ms", NULL);
	if (units_parse_duration(interval, &counting->interval) ||
	    counting->interval < SHORTEST_INTERVAL)
		return error_set(
			error, EINVAL,
			"--interval: '%.40s' is not a duration of 10 ms or more, such as 500 or 2s",
			text);
	return 0;
}

static int count(struct counting *counting, struct error *error)
{
	int64_t repeat = json_get_int(counting->invocation->local, "repeat");
	__attribute__((cleanup(repeats_clear))) struct repeats repeats = { 0 };
	int failed = 0;

	for (int64_t done = 1;; done++) {
		g_autoptr(json_object) report = NULL;
		int status = counting_run(counting, &report, error);

		if (!report)
			return status;
		failed = status ?: failed;
		/* A run that was cut short would only spoil the mean. */
		if (done == 1 || !counting->interrupted)
			repeats_add(&repeats, report);
		if (done >= repeat || counting->interrupted) {
			print_report(counting, repeat ? repeats.summary : report);
			return failed;
		}
	}
}

static int run(struct invocation *invocation, struct error *error)
{
	struct counting counting = { .invocation = invocation, .on_interval = print_interval };
	int result = read_options(&counting, error);

	if (result)
		return result;
	result = counting_begin(&counting, STDERR_FILENO, error) ?: count(&counting, error);
	counting_end(&counting);
	return result;
}

static const struct command_option options[] = {
	{ "for", OPTION_DURATION, "DURATION", .help = "stop after this long" },
	{ "repeat", OPTION_POSITIVE, "N", .letter = 'r',
	  .help = "run the command N times, and give the mean and spread" },
	{ "interval", OPTION_TEXT, "MS", .letter = 'I',
	  .help = "print each interval's counts; milliseconds, or as in 2s" },
	{ "output", OPTION_TEXT, "FILE", .letter = 'o',
	  .help = "write the counts here, not to standard error" },
	{ 0 },
};

const struct command stat_command = {
	.name = "stat",
	.summary = "exact counts for a command and its children, or for a running process",
	.arguments = "[-- COMMAND [ARGUMENT]...]",
	.runs_program = true,
	.params = PARAMS_count_start,
	.options = options,
	.details = "It exits as the command did. With --pid or --all it counts until --for is up,\n"
		   "the command or the process ends, or it is interrupted.\n\n"
		   "  cachectl stat -e llc-miss,instructions -r 5 -- ./bench\n"
		   "  cachectl stat --pid 1234 --for 10s -I 1000\n",
	.run = run,
};
