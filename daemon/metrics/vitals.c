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

static void write_events(const struct event_list *events, const struct health *health,
			 GString *page)
{
	struct metric metrics[] = {
		{ page, "cachemon_samples_total", "Samples kept." },
		{ page, "cachemon_lost_samples_total", "Samples taken but not kept." },
		{ page, "cachemon_covered_seconds_total", "Time in which the event was sampled." },
		{ page, "cachemon_scaled_seconds_total",
		  "Covered time in which the event had no counter, and which is made up by "
		  "scaling." },
		{ page, "cachemon_event_up", "0 if the event is dead, or starved of counters." },
	};

	for (size_t row = 0; row < G_N_ELEMENTS(metrics); row++) {
		for (unsigned int i = 0; i < events->count; i++) {
			enum event_state state = health->events[i].state;
			/* In the order of `metrics`. */
			const double values[G_N_ELEMENTS(metrics)] = {
				(double)health->samples[i],
				(double)health->coverage[i].lost,
				(double)health->coverage[i].covered / NS_PER_S,
				(double)health->coverage[i].extrapolated / NS_PER_S,
				state != EVENT_DEAD && state != EVENT_STARVED,
			};

			if (event_list_shows(events, i))
				write_labelled(&metrics[row], "event", events->events[i].name,
					       values[row]);
		}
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
		{ "cachemon_bpf_cpu_seconds_total", (double)health->budget.bpf_time / NS_PER_S,
		  "CPU time in the sampling program." },
		{ "cachemon_sampling_cpu_ratio", health->budget.share,
		  "Share of the host's CPUs that sampling has taken lately, BPF included." },
		{ "cachemon_sampling_cpu_limit_ratio", health->budget.limit,
		  "The limit on that share: --max-cpu." },
		{ "cachemon_sampling_rate_hertz", health->budget.rate,
		  "The rate in force, which is under --rate while it is thinned." },
		{ "cachemon_sampling_stacks_ratio",
		  context->has_stacks ? 1.0 / health->budget.stacks_one_in : 0,
		  "Share of the samples that are given a call stack." },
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
