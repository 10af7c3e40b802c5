/* A bucket's samples in terms of row ids, and their form in the `detail` table's blobs. */
#pragma once

#include "common/wire.h"

#define CELL_NO_STACK 0
#define CELL_FOLDED_STACK (-1)
#define CELL_NO_OFFSET (-1)
#define CELL_FOLDED_OFFSET (-2)

/* Recordings are stored in the order of these members. */
struct cell {
	int64_t event;
	int64_t process;
	int64_t symbol;
	int64_t offset;
	int64_t stack;
	int64_t samples;
	int64_t value;
};

/* How many of a cell's leading members must be equal for two to belong together. */
enum cell_level {
	CELL_BY_PROCESS = 2,
	CELL_BY_SYMBOL,
	CELL_BY_OFFSET,
	CELL_BY_STACK,
};

#define CELL(cells, index) (&g_array_index((cells), struct cell, (index)))

GArray *cells_create(void);
/* Sorts them, adds equal ones together and drops those that come to nothing. */
void cells_merge(GArray *cells);
/* In merged cells, the end of the run that starts at `first`. `sum`, if given, gets its total. */
guint cells_run(const GArray *cells, guint first, enum cell_level level, struct cell *sum);

/* One process's merged cells for one event. */
void cells_encode(const struct cell *cells, size_t count, GByteArray *blob);
/* Appends the blob's cells. False if it is malformed. */
bool cells_decode(struct wire blob, int64_t event, int64_t process, GArray *cells);
