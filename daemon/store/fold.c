#include "store/fold.h"

struct run {
	guint first;
	guint end;
	int64_t samples;
};

static int compare_runs(const void *a, const void *b)
{
	const struct run *left = a, *right = b;

	return (left->samples < right->samples) - (left->samples > right->samples);
}

/* The runs beyond the `kept` largest. Events differ in unit, so size is in samples. */
static GArray *smallest_runs(const GArray *cells, enum cell_level level, unsigned int kept)
{
	GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct run));

	for (guint at = 0; cells->len > kept && at < cells->len;) {
		struct cell sum;
		struct run run = { at, cells_run(cells, at, level, &sum), 0 };

		run.samples = sum.samples;
		g_array_append_val(runs, run);
		at = run.end;
	}
	if (runs->len <= kept)
		return g_array_set_size(runs, 0);
	g_array_sort(runs, compare_runs);
	return g_array_remove_range(runs, 0, kept);
}

/* Takes away the detail of this level, and of those below a symbol or an offset. */
static void fold_cell(struct dictionary *dictionary, struct cell *cell, enum cell_level level)
{
	if (level == CELL_BY_SYMBOL)
		cell->symbol = dictionary_folded_symbol(dictionary, cell->symbol);
	if (level <= CELL_BY_OFFSET)
		cell->offset = CELL_FOLDED_OFFSET;
	cell->stack = CELL_FOLDED_STACK;
}

static bool fold_level(struct dictionary *dictionary, GArray *cells, enum cell_level level,
		       unsigned int kept, int64_t end)
{
	g_autoptr(GArray) runs = smallest_runs(cells, level, kept);

	for (guint i = 0; i < runs->len; i++) {
		const struct run *run = &g_array_index(runs, struct run, i);
		int64_t process = CELL(cells, run->first)->process;

		if (level == CELL_BY_PROCESS)
			process = dictionary_folded_process(dictionary, process, end);
		for (guint at = run->first; at < run->end; at++) {
			CELL(cells, at)->process = process;
			if (level != CELL_BY_PROCESS)
				fold_cell(dictionary, CELL(cells, at), level);
		}
	}
	if (runs->len)
		cells_merge(cells);
	return runs->len;
}

bool fold_to_caps(struct dictionary *dictionary, GArray *cells, const struct tier *tier,
		  int64_t end)
{
	bool folded = fold_level(dictionary, cells, CELL_BY_PROCESS, tier->max_processes, end);

	folded |= fold_level(dictionary, cells, CELL_BY_SYMBOL, tier->max_rows, end);
	folded |= fold_level(dictionary, cells, CELL_BY_OFFSET, tier->max_cells, end);
	folded |= fold_level(dictionary, cells, CELL_BY_STACK, tier->max_cells, end);
	return folded;
}

void fold_to_grain(struct dictionary *dictionary, GArray *cells, enum grain grain)
{
	static const struct tier largest = { .max_processes = 20,
					     .max_rows = 100,
					     .max_cells = UINT_MAX };

	for (guint at = 0; at < cells->len; at++) {
		struct cell *cell = CELL(cells, at);

		if (grain == GRAIN_USERS)
			dictionary_fold_to_user(dictionary, cell);
		else if (grain >= GRAIN_NO_OFFSETS)
			fold_cell(dictionary, cell, CELL_BY_OFFSET);
		else if (grain == GRAIN_NO_STACKS && cell->stack != CELL_NO_STACK)
			fold_cell(dictionary, cell, CELL_BY_STACK);
	}
	cells_merge(cells);
	if (grain == GRAIN_LARGEST)
		fold_to_caps(dictionary, cells, &largest, 0);
}

void fold_negatives(struct dictionary *dictionary, GArray *cells)
{
	bool found = true;

	for (enum cell_level level = CELL_BY_STACK; found && level >= CELL_BY_SYMBOL; level--) {
		found = false;
		for (guint at = 0; at < cells->len; at++) {
			if (CELL(cells, at)->samples >= 0)
				continue;
			fold_cell(dictionary, CELL(cells, at), level);
			found = true;
		}
		if (found)
			cells_merge(cells);
	}
}
