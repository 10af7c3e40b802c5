/*
 * A year of that host, through the real store. One hour of last night has every sample, in buckets
 * of ten seconds. Other time has wider buckets and fewer, heavier samples: enough to take all the
 * room that it is allowed, which is all that the hour can tell of it.
 */
#include <inttypes.h>

#include "common/containers.h"
#include "server/server.h"
#include "store/db.h"
#include "store/reader.h"
#include "store/store.h"
#include "tests/bench/big_host/load.h"

#define MINUTE (60 * NS_PER_S)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define DAYS 365
/* From the start of last night's hour to the end: 22:00, read at 18:00. */
#define HOURS_AGO 20
#define DAYS_A_BUILD_LASTS 7
#define NIGHT_FILE "night"

/* Left in a file for the check. */
struct night {
	int64_t start;
	int64_t named;
};

struct build {
	int64_t release;
	struct symbol **symbols; /* by the corpus's number */
	GHashTable *objects; /* by the corpus's */
};

struct year {
	struct load *load;
	struct event_list events;
	struct store *store;
	struct build *builds;
	struct process *processes[LOAD_PROCESSES];
	struct process *programs[LOAD_SERVICES];
	int64_t now;
	uint64_t sequence;
	uint64_t max_bytes;
	uint64_t most_bytes; /* that it has had */
	int64_t named; /* samples whose code has a name */
	struct draw draw;
};

/* Each build is deployed again every week, on a day of its own. */
static int64_t release_of(const struct year *year, unsigned int build)
{
	return (year->now / DAY + build) / DAYS_A_BUILD_LASTS;
}

static void deploy(struct year *year)
{
	for (unsigned int i = 0; i < load_builds(year->load); i++) {
		struct build *build = &year->builds[i];

		if (build->release == release_of(year, i))
			continue;
		build->release = release_of(year, i);
		g_hash_table_remove_all(build->objects);
		for (unsigned int at = 0; at <= load_symbols(year->load); at++)
			g_clear_pointer(&build->symbols[at], symbol_unref);
	}
}

static struct symbol *symbol_in(struct year *year, unsigned int number, const struct symbol *model)
{
	struct build *build = &year->builds[symbol_is_kernel(model) ? 0 : number];
	struct symbol **symbol = &build->symbols[model->row.id], copy;

	if (*symbol)
		return *symbol;
	copy = *model;
	copy.object = g_hash_table_lookup(build->objects, model->object);
	if (!copy.object) {
		g_autofree char *digest = g_strdup_printf("%016" PRIx64 "%016x", build->release,
							  symbol_is_kernel(model) ? 0 : number);
		struct object object = *model->object;

		object.digest = digest;
		copy.object = object_create(&object);
		g_hash_table_insert(build->objects, model->object, copy.object);
	}
	return *symbol = symbol_create(&copy);
}

static struct process *process_of(struct year *year, const struct draw *draw)
{
	uint64_t id = year->builds[draw->build].release * LOAD_PROCESSES + draw->process;
	struct process **process = &year->processes[draw->process];

	if (!*process || (*process)->id != id) {
		g_autofree char *cgroup =
			g_strdup_printf("/system.slice/service-%u.service", draw->service);
		struct process model = { .id = id,
					 .life = id,
					 .started = year->now,
					 .pid = 1000 + id % 4000000,
					 .uid = 1000 + draw->service % 10,
					 .cgroup = cgroup };

		g_snprintf(model.comm, sizeof(model.comm), "service-%u", draw->service);
		process_unref(*process);
		*process = process_create(&model);
	}
	return *process;
}

/* Where samples are few, a service's replicas are folded already, as they would be by then. */
static struct process *program_of(struct year *year, const struct draw *draw)
{
	struct process **program = &year->programs[draw->service];

	if (!*program) {
		struct process model = *process_of(year, draw);

		model.pid = model.started = 0;
		model.id = draw->service;
		*program = process_create(&model);
	}
	return *program;
}

static void add_sample(struct year *year, struct batch *batch, int64_t weight)
{
	struct draw *draw = &year->draw;
	AUTO(stack) *stack = NULL;

	load_draw(year->load, draw);
	if (draw->is_unique && draw->depth > NEAREST_CALLERS) { /* as the resolver would leave it */
		draw->depth = NEAREST_CALLERS;
		draw->truncated = true;
	}
	for (uint32_t i = 0; i < draw->depth; i++)
		draw->callers[i].symbol = symbol_in(year, draw->build, draw->callers[i].symbol);
	year->named += draw->leaf.symbol->name ? weight : 0;
	stack = stack_create(draw->callers, draw->depth, draw->truncated);
	batch_add(batch,
		  &(struct sample){ .process = weight > 1 ? program_of(year, draw)
							  : process_of(year, draw),
				    .leaf = { symbol_in(year, draw->build, draw->leaf.symbol),
					      draw->leaf.offset },
				    .stack = stack,
				    .time = batch->start,
				    .sequence = batch->sequence,
				    .samples = weight,
				    .value = weight * draw->value,
				    .event = draw->event });
}

/* Each bucket's samples are shared out among `draws`. */
static void run_until(struct year *year, int64_t end, int64_t width, int64_t draws)
{
	const int64_t samples = width / NS_PER_S * LOAD_SAMPLES_A_SECOND;
	struct error error;

	while (year->now + width <= end) {
		AUTO(batch) *batch = batch_create(++year->sequence);

		deploy(year);
		batch->start = year->now;
		batch->end = year->now += width;
		for (int event = 0; event < LOAD_EVENTS; event++)
			batch->coverage[event].covered = width;
		for (int64_t i = 0; i < draws; i++) {
			if (i % (draws / 10) == 0)
				load_retune(year->load);
			add_sample(year, batch, (i + 1) * samples / draws - i * samples / draws);
		}
		require(store_write(year->store, &batch, 1, &error), &error);
		year->most_bytes = MAX(year->most_bytes, store_bytes_on_disk());
		require(store_maintain(year->store, batch->end, &error), &error);
	}
}

static struct year *open_year(struct load *load)
{
	struct year *year = g_new0(struct year, 1);
	struct config config;
	struct error error;

	require(config_load(&config, 3, (char *[]){ "", "--config", "/dev/null", NULL }, &error),
		&error);
	year->load = load;
	year->builds = g_new0(struct build, load_builds(load));
	for (unsigned int i = 0; i < load_builds(load); i++) {
		year->builds[i].symbols = g_new0(struct symbol *, load_symbols(load) + 1);
		year->builds[i].objects = id_table_create((GDestroyNotify)object_unref);
	}
	load_events(&year->events);
	year->max_bytes = server_store_bytes(&config);
	require(store_open(&year->store, &year->events, "boot", year->max_bytes, &error), &error);
	year->sequence = store_sequence(year->store);
	return year;
}

static void close_year(struct year *year, struct night night)
{
	store_close(year->store);
	show("the most on disk, with the log, of what it may have", "%.0f of %.0f MB",
	     (double)year->most_bytes / (1 << 20), (double)year->max_bytes / (1 << 20));
	if (!g_file_set_contents(NIGHT_FILE, (const char *)&night, sizeof(night), NULL))
		g_error("cannot write " NIGHT_FILE);
}

static struct night read_night(void)
{
	g_autofree struct night *night = NULL;

	if (!g_file_get_contents(NIGHT_FILE, (char **)&night, NULL, NULL))
		g_error("no year has been simulated here");
	return *night;
}

void year_until_last_night(struct load *load)
{
	struct year *year = open_year(load);
	int64_t now = clock_wall(), today = now - now % DAY;
	int64_t night = now - now % HOUR - HOURS_AGO * HOUR;

	year->now = today - DAYS * DAY;
	run_until(year, today - 32 * DAY, DAY, 8000);
	run_until(year, today - 9 * DAY, DAY, 30000);
	run_until(year, night - 28 * HOUR, HOUR, 8000);
	run_until(year, night - 5 * HOUR, 5 * MINUTE, 4000);
	run_until(year, night, 5 * MINUTE, 25000);
	close_year(year, (struct night){ night, 0 });
}

void year_from_last_night(struct load *load)
{
	struct year *year = open_year(load);
	struct night night = read_night();

	year->now = night.start;
	run_until(year, night.start + HOUR, 10 * NS_PER_S, 10L * LOAD_SAMPLES_A_SECOND);
	night.named = year->named;
	/* The replay has the rest. */
	run_until(year, night.start + HOURS_AGO * HOUR - 15 * MINUTE, 5 * MINUTE, 25000);
	close_year(year, night);
}

struct kept {
	int64_t samples;
	int64_t functions;
	int64_t lines;
	int64_t nearest_callers;
	int64_t whole_stacks;
};

static void count_kept(void *context, const struct sample *sample)
{
	const struct stack *stack = sample->stack;
	struct kept *kept = context;

	kept->samples += sample->samples;
	kept->functions += sample->leaf.symbol->name ? sample->samples : 0;
	kept->lines += sample->folded & DETAIL_OFFSET ? 0 : sample->samples;
	kept->whole_stacks += stack && !stack->truncated ? sample->samples : 0;
	if (stack && (!stack->truncated || stack->depth >= NEAREST_CALLERS))
		kept->nearest_callers += sample->samples;
}

/* In the buckets of this width that begin at `start`. */
static struct kept find_kept(int64_t start, int64_t width, unsigned int details)
{
	struct reader *reader = reader_open(INT64_MAX);
	g_autoptr(GArray) events = reader_events(reader);
	struct kept kept = { 0 };
	struct error error;

	STRUCTS_FOR_EACH(const struct stored_event, event, i, events) {
		g_autoptr(GArray) buckets = reader_buckets(reader, event->id, start, start + width);

		STRUCTS_FOR_EACH(const struct stored_bucket, bucket, at, buckets)
			if (bucket->width == width)
				reader_scan(reader, bucket,
					    &(struct scan){ .event = event->id,
							    .details = details,
							    .take = count_kept,
							    .context = &kept });
	}
	require(reader_result(reader, &error), &error);
	reader_close(reader);
	return kept;
}

static void show_share(const char *name, int64_t part, int64_t whole)
{
	show(name, "%.1f%%", 100.0 * part / whole);
}

void year_check(void)
{
	const int64_t a_day = DAY / NS_PER_S * LOAD_SAMPLES_A_SECOND;
	struct night night = read_night();
	struct kept lines, stacks;
	struct db db;

	db_open(&db, DB_READ_ONLY);
	show("days whose total in the view is exact", "%" PRId64 " of %d",
	     db_value(&db,
		      "SELECT count(*) FROM (SELECT 1 FROM samples GROUP BY time / 86400 HAVING "
		      "sum(samples) = ?)",
		      a_day),
	     DAYS);
	db_close(&db);
	lines = find_kept(night.start, HOUR, DETAIL_OFFSET);
	stacks = find_kept(night.start, HOUR, DETAIL_STACK);
	if (lines.samples != a_day / 24 || stacks.samples != lines.samples)
		g_error("last night's hour has %" PRId64 " samples", lines.samples);
	show_share("last night: samples that had a function, and keep it", lines.functions,
		   night.named);
	show_share("  samples that keep their line", lines.lines, lines.samples);
	show_share("  their four nearest callers", stacks.nearest_callers, stacks.samples);
	show_share("  their whole stack", stacks.whole_stacks, stacks.samples);
}
