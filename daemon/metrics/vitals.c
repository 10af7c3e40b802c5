#include "metrics/vitals.h"

#include "common/clock.h"
#include "metrics/exposition.h"
#include "model/event.h"
#include "query/health.h"
#include "store/store.h"

static void write_labelled(struct metric *metric, const char *label, const char *text, double value)
{
	g_autoptr(GString) labels = g_string_new(NULL);

	exposition_label(labels, label, text);
	exposition_sample(metric, labels->str, value);
}

static double samples(const struct health *health, unsigned int event)
{
	return (double)health->samples[event];
}

static double lost(const struct health *health, unsigned int event)
{
	return (double)health->coverage[event].lost;
}

static double covered(const struct health *health, unsigned int event)
{
	return (double)health->coverage[event].covered / NS_PER_S;
}

static double scaled(const struct health *health, unsigned int event)
{
	return (double)health->coverage[event].extrapolated / NS_PER_S;
}

static double works(const struct health *health, unsigned int event)
{
	return health->events[event].state != EVENT_DEAD &&
	       health->events[event].state != EVENT_STARVED;
}

static void write_events(const struct event_list *events, const struct health *health,
			 GString *page)
{
	static const struct {
		const char *name;
		double (*value)(const struct health *health, unsigned int event);
		const char *help;
	} metrics[] = {
		{ "cachemon_samples_total", samples, "Samples kept." },
		{ "cachemon_lost_samples_total", lost, "Samples taken but not kept." },
		{ "cachemon_covered_seconds_total", covered,
		  "Time in which the event was sampled." },
		{ "cachemon_scaled_seconds_total", scaled,
		  "Covered time in which the event had no counter, and which is made up by "
		  "scaling." },
		{ "cachemon_event_up", works, "0 if the event is dead, or starved of counters." },
	};

	for (size_t row = 0; row < G_N_ELEMENTS(metrics); row++) {
		struct metric metric = { page, metrics[row].name, metrics[row].help };

		for (unsigned int i = 0; i < events->count; i++)
			if (event_list_shows(events, i))
				write_labelled(&metric, "event", events->events[i].name,
					       metrics[row].value(health, i));
	}
}

static void write_losses(const struct health *health, GString *page)
{
	struct metric metric = { page, "cachemon_losses_total",
				 "Samples lost, of any event, by cause." };

	write_labelled(&metric, "cause", "map_full", (double)health->lost_to_full_map);
	write_labelled(&metric, "cause", "skipped", (double)health->lost_skipped);
	write_labelled(&metric, "cause", "unannounced", (double)health->lost_unannounced);
	write_labelled(&metric, "cause", "backlog", (double)health->lost_to_backlog);
}

static void write_problems(const struct problems *problems, GString *page)
{
	struct metric metric = { page, "cachemon_problems",
				 "Problems that `cachectl status` explains, by kind." };

	for (int kind = 0; kind < PROBLEM_KINDS; kind++)
		write_labelled(&metric, "kind", problem_kind_name(kind),
			       problems_count(problems, kind));
}

void vitals_write(const struct query_context *context, const struct health *health, GString *page)
{
	struct own_cost cost = own_cost_measure(context->proc, health);
	const struct {
		const char *name;
		double value;
		const char *help;
	} metrics[] = {
		{ "cachemon_paused", health->paused_until != 0, "1 while sampling is paused." },
		{ "cachemon_store_up", !health->store_failure.text[0],
		  "0 while the history cannot be written, or its directory needs an operator." },
		{ "cachemon_store_bytes", (double)store_bytes_on_disk(), "Size of the database." },
		{ "cachemon_daemon_cpu_seconds_total", cost.cpu_seconds,
		  "CPU time of the daemon's processes." },
		{ "cachemon_daemon_memory_bytes", (double)cost.memory_bytes,
		  "Memory of the daemon's processes and BPF maps." },
		{ "cachemon_daemon_start_time_seconds", (double)health->started / NS_PER_S,
		  "When sampling began, since the epoch." },
	};

	write_events(context->events, health, page);
	write_losses(health, page);
	write_problems(&health->problems, page);
	for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++)
		exposition_sample(&(struct metric){ page, metrics[i].name, metrics[i].help }, NULL,
				  metrics[i].value);
	write_labelled(&(struct metric){ page, "cachemon_build_info", "Always 1." }, "version",
		       PACKAGE_VERSION, 1);
}
