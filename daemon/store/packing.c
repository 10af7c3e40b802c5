#include "store/packing.h"

#include <math.h>

/* Past this, one process's cells are folded as they are gathered. */
#define MAX_GATHERED_BYTES (20 << 20)
#define PREFETCH_STEP 2
#define SAMPLES_BETWEEN_CHECKS 1024
/* A fit that leaves more than the rest of its bytes unused is worth another try. */
#define GOOD_FIT 0.75
#define CLOSE_FIT 0.88
#define AIMED_FIT 0.9
#define TRIES_FOR_A_GOOD_FIT 4
/* A try is given up at this many times the bytes, or this many rows, to bound the memory. */
#define HOPELESS 1.25
#define MAX_ROWS 400000
#define DETAIL_ROW_BYTES 40

/* Processes of one name, user and cgroup. */
struct program {
	int64_t samples;
	unsigned int processes;
	int64_t rest; /* the rows that it is folded into, once they are needed */
	int64_t rest_of_user;
};

/* All that goes in for one process. */
struct source {
	int64_t process;
	int64_t samples;
	bool has_corrections;
	GPtrArray *live; /* struct sample */
	GArray *rows; /* ids in `detail` */
	struct program *program; /* once anything is folded */
	int64_t target; /* the process that it goes under in this try */
};

struct packing {
	struct dictionary *dictionary;
	const int64_t *event_ids;
	GPtrArray *sources;
	GHashTable *source_of_id;
	GHashTable *source_of_process; /* by address */
	GHashTable *programs; /* by hash */
	int64_t samples;
	struct cells *cells;
	struct cell_reader *reader;
};

static void source_destroy(void *element)
{
	struct source *source = element;

	g_ptr_array_unref(source->live);
	g_array_unref(source->rows);
	g_free(source);
}

struct packing *packing_create(struct dictionary *dictionary, const int64_t *event_ids)
{
	struct packing packing = { .dictionary = dictionary,
				   .event_ids = event_ids,
				   .sources = g_ptr_array_new_with_free_func(source_destroy),
				   .source_of_id = id_table_create(NULL),
				   .source_of_process = id_table_create(NULL),
				   .programs = id_table_create(g_free),
				   .cells = cells_create(),
				   .reader = cell_reader_create() };

	return g_memdup2(&packing, sizeof(packing));
}

void packing_destroy(struct packing *packing)
{
	g_ptr_array_unref(packing->sources);
	g_hash_table_unref(packing->source_of_id);
	g_hash_table_unref(packing->source_of_process);
	g_hash_table_unref(packing->programs);
	cells_destroy(packing->cells);
	cell_reader_destroy(packing->reader);
	g_free(packing);
}

static struct source *get_source(struct packing *packing, int64_t process)
{
	struct source *source = g_hash_table_lookup(packing->source_of_id, ID_KEY(process));

	if (source)
		return source;
	source = g_new(struct source, 1);
	*source = (struct source){ .process = process,
				   .live = g_ptr_array_new(),
				   .rows = g_array_new(FALSE, FALSE, sizeof(int64_t)) };
	g_ptr_array_add(packing->sources, source);
	g_hash_table_insert(packing->source_of_id, ID_KEY(process), source);
	return source;
}

void packing_add_sample(struct packing *packing, const struct sample *sample)
{
	struct source *source = g_hash_table_lookup(packing->source_of_process, sample->process);

	if (!source) {
		source = get_source(packing,
				    dictionary_process(packing->dictionary, sample->process));
		g_hash_table_insert(packing->source_of_process, sample->process, source);
	}
	g_ptr_array_add(source->live, (void *)sample);
	source->samples += sample->samples;
	source->has_corrections |= sample->samples < 0;
	packing->samples += sample->samples;
}

void packing_add_bucket(struct packing *packing, int64_t bucket)
{
	struct db *db = packing->dictionary->db;
	sqlite3_stmt *row = db_query(
		db, "SELECT id, process_id, samples FROM detail WHERE bucket_id = ?", bucket);

	while (db_next(db, row)) {
		struct source *source = get_source(packing, db_int(row, 1));
		int64_t id = db_int(row, 0);

		g_array_append_val(source->rows, id);
		source->samples += (uint64_t)db_int(row, 2);
		packing->samples += (uint64_t)db_int(row, 2);
	}
}

static void packed_process_clear(void *element)
{
	g_byte_array_unref(((struct packed_process *)element)->cells);
}

static struct packed_bucket *packed_bucket_create(int level)
{
	struct packed_bucket packed = {
		.level = level,
		.is_folded = level,
		.processes = g_array_new(FALSE, FALSE, sizeof(struct packed_process)),
		.rows = histogram_create(),
		.folded_processes = g_array_new(FALSE, FALSE, sizeof(int64_t)),
		.usage = usage_create()
	};

	g_array_set_clear_func(packed.processes, packed_process_clear);
	return g_memdup2(&packed, sizeof(packed));
}

void packed_bucket_destroy(struct packed_bucket *packed)
{
	g_array_unref(packed->processes);
	g_array_unref(packed->rows);
	g_clear_pointer(&packed->host.rows, g_array_unref);
	g_array_unref(packed->folded_processes);
	usage_destroy(packed->usage);
	g_free(packed);
}

static void clear_cells(struct packing *packing)
{
	cells_clear(packing->cells);
	dictionary_forget_strings(packing->dictionary);
}

static void bound_cells(struct packing *packing, struct packed_bucket *packed)
{
	if (cells_bytes(packing->cells) <= MAX_GATHERED_BYTES)
		return;
	packed->is_folded = true;
	for (int level = MAX(packed->level, 1);
	     level <= FOLDING_MOST && cells_bytes(packing->cells) > MAX_GATHERED_BYTES * 2 / 3;
	     level += FOLDING_LEVELS_TO_DOUBLE) {
		struct floors floors = folding_floors(level, packing->samples);

		folding_apply(packing->dictionary, packing->cells, &floors);
		cells_compact(packing->cells);
		dictionary_forget_strings(packing->dictionary);
	}
}

static void gather_rows(struct packing *packing, const GArray *ids, struct packed_bucket *packed)
{
	struct db *db = packing->dictionary->db;

	STRUCTS_FOR_EACH(const int64_t, id, i, ids) {
		for (sqlite3_stmt *row = db_query(db, "SELECT cells FROM detail WHERE id = ?", *id);
		     db_next(db, row);) {
			cell_reader_open(packing->reader, db_blob(row, 0));
			if (!cell_reader_add_to(packing->reader, packing->cells))
				db_fail(db, SQLITE_CORRUPT,
					"a blob of the detail table is malformed");
		}
		bound_cells(packing, packed);
	}
}

/* A process's samples lie all over memory, and each leads to a stack, which leads to symbols. */
static void prefetch_ahead(const GPtrArray *list, guint index)
{
	const struct sample *const *samples = (const struct sample *const *)list->pdata + index;
	const struct stack *stack;

	if (index + 3 * PREFETCH_STEP >= list->len)
		return;
	__builtin_prefetch(samples[3 * PREFETCH_STEP]);
	__builtin_prefetch(&samples[3 * PREFETCH_STEP]->event);
	__builtin_prefetch(samples[2 * PREFETCH_STEP]->leaf.symbol);
	for (int line = 0; line < 4; line++)
		__builtin_prefetch(
			(const void *)((uintptr_t)samples[2 * PREFETCH_STEP]->stack + line * 64UL));
	stack = samples[PREFETCH_STEP]->stack;
	for (uint32_t i = 0; stack && i < MIN(stack->depth, 16); i++)
		__builtin_prefetch(stack->callers[i].symbol);
}

static void gather(struct packing *packing, const struct source *source,
		   struct packed_bucket *packed)
{
	gather_rows(packing, source->rows, packed);
	ARRAY_FOR_EACH(const struct sample, sample, i, source->live) {
		struct cell cell;

		prefetch_ahead(source->live, i);
		cell = dictionary_cell(packing->dictionary, packing->cells,
				       packing->event_ids[sample->event], sample);
		cells_add(packing->cells, &cell);
		if (i % SAMPLES_BETWEEN_CHECKS == 0)
			bound_cells(packing, packed);
	}
	if (source->target != source->process)
		g_array_append_val(packed->folded_processes, source->process);
}

/* Makes a row of the cells that have been gathered. */
static void emit(struct packing *packing, int64_t process, const struct floors *floors,
		 struct packed_bucket *packed)
{
	struct packed_process row = { .process = process };

	folding_apply(packing->dictionary, packing->cells, floors);
	if (!packing->cells->list->len)
		return;
	STRUCTS_FOR_EACH(const struct cell, cell, i, packing->cells->list)
		row.samples += cell->views & CELL_BY_LINE ? (uint64_t)cell->samples : 0;
	row.cells = cell_blob_write(packing->cells, packed->usage);
	usage_note_process(packed->usage, process);
	histogram_gather(packed->rows, process, packing->cells, 1);
	g_array_append_val(packed->processes, row);
	packed->bytes += row.cells->len + DETAIL_ROW_BYTES;
}

static void find_programs(struct packing *packing)
{
	ARRAY_FOR_EACH(struct source, source, i, packing->sources) {
		uint64_t hash;

		if (source->program)
			return;
		hash = dictionary_program_hash(packing->dictionary, source->process);
		source->program = g_hash_table_lookup(packing->programs, ID_KEY(hash));
		if (!source->program) {
			source->program = g_new0(struct program, 1);
			g_hash_table_insert(packing->programs, ID_KEY(hash), source->program);
		}
		source->program->samples += (uint64_t)source->samples;
		source->program->processes++;
	}
}

static int64_t rest_of_program(struct packing *packing, const struct source *source)
{
	struct program *program = source->program;

	return program->rest =
		       program->rest
			       ?: dictionary_rest_of_program(packing->dictionary, source->process);
}

static int64_t rest_of_user(struct packing *packing, const struct source *source)
{
	struct program *program = source->program;

	return program->rest_of_user =
		       program->rest_of_user
			       ?: dictionary_rest_of_user(packing->dictionary, source->process);
}

/* A process that is its program's only one keeps its pid, since folding it would save nothing. */
static int64_t choose_target(struct packing *packing, const struct source *source,
			     const struct floors *floors)
{
	if (source->program->samples < floors->program)
		return rest_of_user(packing, source);
	if (source->samples < floors->process && source->program->processes > 1)
		return rest_of_program(packing, source);
	return source->process;
}

DEFINE_POINTER_ORDER(compare_targets, struct source, target, RISING)

static bool ends_target(const struct packing *packing, guint index)
{
	struct source *const *sources = (struct source *const *)packing->sources->pdata;

	return index + 1 == packing->sources->len ||
	       sources[index + 1]->target != sources[index]->target;
}

/* Whatever the limit, a program keeps two rows for each of a few events: the kernel, and the rest.
 */
static int64_t bytes_with_histogram(const struct packed_bucket *packed,
				    const struct packing_limits *limits)
{
	guint most = packed->level ? limits->folded_rows : limits->whole_rows;

	if (most)
		most = MAX(most, most / 2 + 6 * packed->processes->len);
	return packed->bytes + (int64_t)MIN(packed->rows->len, most) * HISTOGRAM_ROW_BYTES;
}

/* Sets `bytes` to what it takes in all. If that is far too much, it is a guess, and this NULL. */
static struct packed_bucket *try_level(struct packing *packing, int level,
				       const struct packing_limits *limits, double *bytes)
{
	AUTO(packed_bucket) *packed = packed_bucket_create(level);
	struct floors floors = folding_floors(level, packing->samples);
	double done = 1, rows, excess;

	if (level)
		find_programs(packing);
	ARRAY_FOR_EACH(struct source, source, i, packing->sources)
		source->target = level ? choose_target(packing, source, &floors) : source->process;
	g_ptr_array_sort(packing->sources, compare_targets);
	clear_cells(packing);
	ARRAY_FOR_EACH(const struct source, source, i, packing->sources) {
		gather(packing, source, packed);
		done += source->samples;
		if (!ends_target(packing, i))
			continue;
		emit(packing, source->target, &floors, packed);
		clear_cells(packing);
		histogram_bound(packing->dictionary, packed->rows, &packed->host,
				i + 1 == packing->sources->len);
		rows = packed->rows->len + (packed->host.rows ? packed->host.rows->len : 0);
		excess = MAX(packed->bytes / HOPELESS / (limits->bytes + 1), rows / MAX_ROWS);
		if (level < FOLDING_MOST && excess > 1) {
			*bytes = excess * HOPELESS * (limits->bytes + 1) *
				 MAX(packing->samples / done, 1);
			return NULL;
		}
	}
	*bytes = bytes_with_histogram(packed, limits);
	return g_steal_pointer(&packed);
}

struct packed_bucket *packing_fit(struct packing *packing, const struct packing_limits *limits)
{
	int too_low = limits->least_level - 1, level = limits->likely_level;
	struct packed_bucket *best = NULL;

	for (int tries = 1;; tries++) {
		int highest = best ? best->level - 1 : FOLDING_MOST;
		struct packed_bucket *packed;
		double bytes, change;

		if (too_low >= highest || packing->dictionary->db->failure)
			return best ?: packed_bucket_create(0);
		level = CLAMP(level, too_low + 1, highest);
		packed = try_level(packing, level, limits, &bytes);
		if (bytes <= limits->bytes || level == FOLDING_MOST) {
			g_clear_pointer(&best, packed_bucket_destroy);
			best = packed;
			if (bytes >=
			    limits->bytes * (limits->wants_close_fit ? CLOSE_FIT : GOOD_FIT))
				return best;
		} else {
			g_clear_pointer(&packed, packed_bucket_destroy);
			too_low = level;
		}
		change = folding_levels_between(bytes, limits->bytes * AIMED_FIT);
		if (!best) /* strides grow, since the size may be on a plateau */
			level += ceil(change) + (1 << MIN(tries - 1, 7)) - 1;
		else if (tries >= TRIES_FOR_A_GOOD_FIT &&
			 best->level - too_low <= FOLDING_LEVELS_TO_DOUBLE)
			return best;
		else /* or may fall off a cliff, as when all the deep stacks go at once */
			level = tries > 1 && too_low >= limits->least_level
					? (too_low + best->level) / 2
					: level + (int)floor(change);
	}
}

static GArray *rows_of(struct db *db, int64_t bucket, int64_t process)
{
	return db_column(db, "SELECT id FROM detail WHERE bucket_id = ? AND process_id = ?", bucket,
			 process);
}

static bool has_rows(struct db *db, int64_t bucket, int64_t process)
{
	g_autoptr(GArray) ids = rows_of(db, bucket, process);

	return ids->len;
}

/* Late samples go where their process's earlier ones went. */
static int64_t find_target(struct packing *packing, const struct source *source, int64_t bucket)
{
	struct db *db = packing->dictionary->db;

	if (has_rows(db, bucket, source->process))
		return source->process;
	if (has_rows(db, bucket, rest_of_program(packing, source)))
		return rest_of_program(packing, source);
	return has_rows(db, bucket, rest_of_user(packing, source)) ? rest_of_user(packing, source)
								   : source->process;
}

/* Takes a process's stored cells out of the bucket, for corrections to cancel against. */
static void take_out(struct packing *packing, int64_t bucket, int64_t process,
		     struct packed_bucket *packed, GArray *replaced)
{
	g_autoptr(GArray) ids = rows_of(packing->dictionary->db, bucket, process);

	gather_rows(packing, ids, packed);
	cells_finish(packing->cells);
	histogram_gather(packed->rows, process, packing->cells, -1);
	clear_cells(packing);
	gather_rows(packing, ids, packed);
	g_array_append_vals(replaced, ids->data, ids->len);
}

struct packed_bucket *packing_amend(struct packing *packing, int64_t bucket, int level,
				    GArray *replaced)
{
	struct packed_bucket *packed = packed_bucket_create(level);
	struct floors floors = folding_floors(level, 0);
	/* A parent that fits whole may have children that did not. */
	bool is_folded =
		db_value(packing->dictionary->db, "SELECT folded FROM bucket WHERE id = ?", bucket);

	if (is_folded)
		find_programs(packing);
	ARRAY_FOR_EACH(struct source, source, i, packing->sources)
		source->target = is_folded ? find_target(packing, source, bucket) : source->process;
	g_ptr_array_sort(packing->sources, compare_targets);
	for (guint first = 0, end = 0; first < packing->sources->len; first = end) {
		struct source *const *sources = (struct source *const *)packing->sources->pdata;
		bool has_corrections = false;

		do
			has_corrections |= sources[end]->has_corrections;
		while (!ends_target(packing, end++));
		clear_cells(packing);
		if (has_corrections)
			take_out(packing, bucket, sources[first]->target, packed, replaced);
		for (guint at = first; at < end; at++)
			gather(packing, sources[at], packed);
		emit(packing, sources[first]->target, &floors, packed);
	}
	return packed;
}
