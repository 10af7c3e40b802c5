#include "metrics/tally.h"

#include <string.h>

#include "common/clock.h"
#include "common/containers.h"
#include "common/paths.h"
#include "keys/key.h"
#include "metrics/exposition.h"
#include "metrics/labels.h"
#include "metrics/series.h"
#include "model/event.h"

/*
 * For each event and batch. A busy host samples thousands of rare functions a second, which would
 * only push each other out. A hot one is among the first before long.
 */
#define MAX_NEW_SYMBOLS 256

/* Labels are kept for a cgroup until it has had no sample for so many batches. */
#define MAX_IDLE_BATCHES 60
#define MAX_IDLE_OWNERS 2048

enum scope {
	SCOPE_HOST,
	SCOPE_SERVICE,
	SCOPE_WORKLOAD,
	SCOPE_POD,
	SCOPE_HOST_CAUSE,
	SCOPE_WORKLOAD_CAUSE,
	SCOPE_SYMBOL,
	SCOPE_WORKLOAD_SYMBOL,
	SCOPE_COUNT
};

/* What a scope has a series for, within each host, service, workload or pod. */
enum split {
	SPLIT_NONE,
	SPLIT_CAUSE,
	SPLIT_SYMBOL
};

static const struct {
	const char *name;
	enum scope owner; /* whose labels it starts with */
	enum split split;
	const char *help;
} scopes[] = {
	[SCOPE_HOST] = { "host", SCOPE_HOST, SPLIT_NONE, "for the whole host" },
	[SCOPE_SERVICE] = { "service", SCOPE_SERVICE, SPLIT_NONE,
			    "for the busiest services and containers" },
	[SCOPE_WORKLOAD] = { "workload", SCOPE_WORKLOAD, SPLIT_NONE, "for the busiest workloads" },
	[SCOPE_POD] = { "pod", SCOPE_POD, SPLIT_NONE, "for the busiest containers of pods" },
	[SCOPE_HOST_CAUSE] = { "host_cause", SCOPE_HOST, SPLIT_CAUSE, "for the host, by cause" },
	[SCOPE_WORKLOAD_CAUSE] = { "workload_cause", SCOPE_WORKLOAD, SPLIT_CAUSE,
				   "for the busiest workloads, by cause" },
	[SCOPE_SYMBOL] = { "symbol", SCOPE_SERVICE, SPLIT_SYMBOL, "for the hottest functions" },
	[SCOPE_WORKLOAD_SYMBOL] = { "workload_symbol", SCOPE_WORKLOAD, SPLIT_SYMBOL,
				    "for each workload's hottest functions" },
};

/* A full node has 110 pods, of four containers each, beside the host's own units. */
#define MAX_CONTAINERS 512
#define MAX_WORKLOADS 256

/* For each event. */
static const struct series_limits limits[SCOPE_COUNT] = {
	[SCOPE_SERVICE] = { .shown = MAX_CONTAINERS, .kept = 2048 },
	[SCOPE_WORKLOAD] = { .shown = MAX_WORKLOADS, .kept = 1024 },
	[SCOPE_POD] = { .shown = MAX_CONTAINERS, .kept = 2048 },
	[SCOPE_HOST_CAUSE] = { .shown = CAUSES, .kept = 2 * CAUSES },
	[SCOPE_WORKLOAD_CAUSE] = { .shown = MAX_WORKLOADS * CAUSES, .kept = 4096 },
	[SCOPE_SYMBOL] = { .shown = 50, .kept = 2048 },
	[SCOPE_WORKLOAD_SYMBOL] = { .shown = 50,
				    .kept = 3072,
				    .shown_in_group = 5,
				    .shown_for_groups = 5 * MAX_WORKLOADS },
};

/* Unlike things are separate metrics, so that no sum mixes an estimate with a count. */
enum kind {
	KIND_HARDWARE,
	KIND_SOFTWARE,
	KIND_CPU,
	KIND_WAIT,
	KIND_INSTRUCTIONS,
	KIND_CYCLES,
	KIND_COUNT
};

static const struct {
	const char *name;
	const char *help;
} kinds[] = {
	[KIND_HARDWARE] = { "hardware_events", "Hardware events, as samples times their period" },
	[KIND_SOFTWARE] = { "software_events", "Kernel events, as samples times their period" },
	[KIND_CPU] = { "cpu_seconds", "Sampled CPU time" },
	[KIND_WAIT] = { "estimated_wait_seconds", "An estimate of CPU time spent waiting for "
						  "memory (not a count of misses)" },
	[KIND_INSTRUCTIONS] = { "instructions", "Instructions counted" },
	[KIND_CYCLES] = { "cycles", "CPU cycles counted" },
};

struct tally {
	const struct event_list *events;
	uint64_t seed;
	struct labeller *labeller;
	GHashTable *owners; /* by one of its processes */
	int64_t totals[MAX_EVENTS]; /* corrections only move samples, so these never fall */
	struct series_table *tables[MAX_EVENTS][SCOPE_COUNT]; /* NULL where none is kept */
};

static enum kind kind_of(const struct event *event)
{
	if (event_is_counted(event))
		return event_is(event, EVENT_COUNTED_CYCLES) ? KIND_CYCLES : KIND_INSTRUCTIONS;
	if (event_is(event, EVENT_MEMORY_WAIT))
		return KIND_WAIT;
	if (event->source == EVENT_HARDWARE)
		return KIND_HARDWARE;
	return event_is(event, EVENT_TIMER) ? KIND_CPU : KIND_SOFTWARE;
}

/* The processes that have the same labels. */
struct owner {
	struct process *process; /* the first of them */
	/* For the scopes that are not split; NULL if it has no series in one. */
	char *labels[SCOPE_COUNT];
	uint64_t digests[SCOPE_COUNT];
	unsigned int idle_batches;
	/* What the batch in hand holds. */
	int64_t values[MAX_EVENTS];
	int64_t waits[CAUSES];
};

static void owner_destroy(void *element)
{
	struct owner *owner = element;

	process_unref(owner->process);
	for (int scope = 0; scope < SCOPE_COUNT; scope++)
		g_free(owner->labels[scope]);
	g_free(owner);
}

static guint hash_owner(const void *process)
{
	return g_str_hash(((const struct process *)process)->cgroup);
}

static gboolean is_same_owner(const void *a, const void *b)
{
	return labels_are_same(a, b);
}

static bool has_table(const struct tally *tally, unsigned int event, enum scope scope,
		      bool by_symbol)
{
	if (scopes[scope].split == SPLIT_SYMBOL)
		return by_symbol && event_list_shows(tally->events, event);
	if (scopes[scope].split == SPLIT_CAUSE)
		return kind_of(&tally->events->events[event]) == KIND_WAIT;
	return scope != SCOPE_HOST;
}

struct tally *tally_create(const struct event_list *events, bool by_symbol)
{
	struct tally *tally = g_new0(struct tally, 1);

	tally->events = events;
	tally->seed = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
	tally->labeller = labeller_create();
	tally->owners = g_hash_table_new_full(hash_owner, is_same_owner, NULL, owner_destroy);
	tally_set_by_symbol(tally, by_symbol);
	return tally;
}

void tally_set_by_symbol(struct tally *tally, bool by_symbol)
{
	for (unsigned int i = 0; i < tally->events->count; i++) {
		for (int scope = 0; scope < SCOPE_COUNT; scope++) {
			struct series_table **table = &tally->tables[i][scope];

			if (!has_table(tally, i, scope, by_symbol))
				g_clear_pointer(table, series_table_destroy);
			else if (!*table)
				*table = series_table_create(limits[scope]);
		}
	}
}

void tally_destroy(struct tally *tally)
{
	for (unsigned int i = 0; i < MAX_EVENTS; i++)
		for (int scope = 0; scope < SCOPE_COUNT; scope++)
			g_clear_pointer(&tally->tables[i][scope], series_table_destroy);
	g_hash_table_unref(tally->owners);
	labeller_destroy(tally->labeller);
	g_free(tally);
}

struct tallying {
	struct tally *tally;
	int64_t now;
	GHashTable *by_process; /* struct owner */
	unsigned int new_symbols[MAX_EVENTS][SCOPE_COUNT];
};

static uint64_t digest_of(const struct tally *tally, const char *text)
{
	return key_digest(tally->seed, text, strlen(text));
}

static struct owner *owner_create(const struct tally *tally, struct process *process)
{
	struct owner *owner = g_new0(struct owner, 1);

	owner->process = model_ref(process);
	owner->labels[SCOPE_HOST] = g_strdup("");
	owner->labels[SCOPE_SERVICE] = labels_of_service(tally->labeller, process);
	owner->labels[SCOPE_WORKLOAD] = labels_of_workload(process);
	owner->labels[SCOPE_POD] = labels_of_pod(process);
	for (int scope = 0; scope < SCOPE_COUNT; scope++)
		if (owner->labels[scope])
			owner->digests[scope] = digest_of(tally, owner->labels[scope]);
	return owner;
}

static struct owner *owner_of(struct tallying *tallying, struct process *process)
{
	struct owner *owner = g_hash_table_lookup(tallying->by_process, process);

	if (owner)
		return owner;
	owner = g_hash_table_lookup(tallying->tally->owners, process);
	if (!owner) {
		owner = owner_create(tallying->tally, process);
		g_hash_table_insert(tallying->tally->owners, process, owner);
	}
	owner->idle_batches = 0;
	g_hash_table_insert(tallying->by_process, process, owner);
	return owner;
}

/* One of an owner's series. Its labels are written out only when it starts. */
struct series_name {
	uint64_t digest; /* of the rest */
	struct {
		const char *name;
		const char *value;
	} labels[2];
};

/* Returns NULL if the series has not started, and may not. */
static struct series *add(struct tallying *tallying, const struct owner *owner, unsigned int event,
			  enum scope scope, const struct series_name *name, int64_t value)
{
	struct series_table *table = tallying->tally->tables[event][scope];
	enum scope base = scopes[scope].owner;
	uint64_t id = hash_mix(hash_mix(0, owner->digests[base]), name->digest) | 1;
	g_autoptr(GString) labels = NULL;
	struct series *series;

	if (!table || !owner->labels[base] || !value)
		return NULL;
	series = series_table_add_by_id(table, id, value, tallying->now);
	if (series || value < 0)
		return series;
	if (scopes[scope].split == SPLIT_SYMBOL &&
	    tallying->new_symbols[event][scope]++ >= MAX_NEW_SYMBOLS)
		return NULL;
	labels = g_string_new(owner->labels[base]);
	for (size_t i = 0; i < G_N_ELEMENTS(name->labels) && name->labels[i].name; i++)
		exposition_label(labels, name->labels[i].name, name->labels[i].value);
	series = series_table_add(table, labels->str, value, tallying->now);
	series_table_set_id(table, series, id);
	return series;
}

static void add_symbol(struct tallying *tallying, const struct owner *owner,
		       const struct sample *sample)
{
	const char *object = paths_file_name(sample->leaf.symbol->object->path);
	const char *symbol = sample->leaf.symbol->name ?: "[unnamed]";
	const struct series_name name = {
		hash_mix(hash_mix(0, digest_of(tallying->tally, object)),
			 digest_of(tallying->tally, symbol)),
		{ { "object", object }, { "symbol", symbol } },
	};
	struct series *series;

	add(tallying, owner, sample->event, SCOPE_SYMBOL, &name, sample->value);
	series = add(tallying, owner, sample->event, SCOPE_WORKLOAD_SYMBOL, &name, sample->value);
	if (series) {
		series->group = owner->digests[SCOPE_WORKLOAD];
		series->samples += sample->samples;
	}
}

static void add_sample(struct tallying *tallying, const struct sample *sample)
{
	struct series_table **tables = tallying->tally->tables[sample->event];
	struct owner *owner = owner_of(tallying, sample->process);

	owner->values[sample->event] += sample->value;
	if (tables[SCOPE_HOST_CAUSE])
		owner->waits[sample->diagnosis ? sample->diagnosis->cause : CAUSE_UNSURE] +=
			sample->value;
	if (tables[SCOPE_SYMBOL])
		add_symbol(tallying, owner, sample);
}

static void add_causes(struct tallying *tallying, struct owner *owner, unsigned int event)
{
	for (int cause = 0; cause < CAUSES; cause++) {
		const struct series_name name = { cause,
						  { { "cause", cause_name(cause) ?: "unsure" } } };

		add(tallying, owner, event, SCOPE_HOST_CAUSE, &name, owner->waits[cause]);
		add(tallying, owner, event, SCOPE_WORKLOAD_CAUSE, &name, owner->waits[cause]);
		owner->waits[cause] = 0;
	}
}

/* Moves what the batch holds for an owner into its series. */
static void add_owner(struct tallying *tallying, struct owner *owner)
{
	struct tally *tally = tallying->tally;

	for (unsigned int i = 0; i < tally->events->count; i++) {
		tally->totals[i] += owner->values[i];
		for (int scope = 0; scope < SCOPE_COUNT; scope++)
			if (scopes[scope].split == SPLIT_NONE)
				add(tallying, owner, i, scope, &(struct series_name){ 0 },
				    owner->values[i]);
		owner->values[i] = 0;
		if (tally->tables[i][SCOPE_HOST_CAUSE])
			add_causes(tallying, owner, i);
	}
}

void tally_add(struct tally *tally, const struct batch *batch)
{
	g_autoptr(GHashTable) by_process = id_table_create(NULL);
	struct tallying tallying = { .tally = tally,
				     .now = clock_monotonic(),
				     .by_process = by_process };
	guint count = batch->samples->len, idle = 0;
	/* No function may always come too late to be one of the new ones. */
	guint at = count ? hash_mix(0, batch->sequence) % count : 0;

	for (guint done = 0; done < count; done++, at = at + 1 < count ? at + 1 : 0)
		add_sample(&tallying, &g_array_index(batch->samples, struct sample, at));
	HASH_FOR_EACH(struct owner, owner, iter, tally->owners) {
		if (!owner->idle_batches++)
			add_owner(&tallying, owner);
		else if (owner->idle_batches > MAX_IDLE_BATCHES || ++idle > MAX_IDLE_OWNERS)
			g_hash_table_iter_remove(&iter);
	}
}

static void write_series(struct metric *metric, const struct event *event, const char *own_labels,
			 int64_t value)
{
	g_autoptr(GString) labels = g_string_new(own_labels);

	if (!event_is_counted(event))
		exposition_label(labels, "event", event->name);
	if (kind_of(event) == KIND_HARDWARE)
		exposition_label(labels, "native", event->native);
	exposition_sample(metric, labels->str,
			  (double)value / (g_str_equal(event->unit, "ns") ? NS_PER_S : 1));
}

static void write_metric(struct tally *tally, const struct health *health, enum scope scope,
			 enum kind kind, GString *page)
{
	g_autofree char *name =
		g_strdup_printf("cachemon_%s_%s_total", scopes[scope].name, kinds[kind].name);
	g_autofree char *help = g_strdup_printf("%s, %s.", kinds[kind].help, scopes[scope].help);
	struct metric metric = { page, name, help };

	for (unsigned int i = 0; i < tally->events->count; i++) {
		const struct event *event = &tally->events->events[i];
		g_autoptr(GPtrArray) hottest = NULL;

		if (kind_of(event) != kind)
			continue;
		/* A counter that is not known to work has no value, rather than zero. */
		if (scope == SCOPE_HOST &&
		    (tally->totals[i] || health->events[i].state == EVENT_COUNTING))
			write_series(&metric, event, NULL, tally->totals[i]);
		if (!tally->tables[i][scope])
			continue;
		hottest = series_table_hottest(tally->tables[i][scope], clock_monotonic());
		ARRAY_FOR_EACH(const struct series, series, j, hottest)
			write_series(&metric, event, series->labels, series->shown);
	}
}

void tally_write(struct tally *tally, const struct health *health, GString *page)
{
	for (int scope = 0; scope < SCOPE_COUNT; scope++)
		for (int kind = 0; kind < KIND_COUNT; kind++)
			write_metric(tally, health, scope, kind, page);
}
