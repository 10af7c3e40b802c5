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
	int64_t diagnosis; /* from cell_diagnosis(); 0 for none. It has a blob of its own */
};

#define CELL_CAUSE_BITS 4
#define CELL_LEVEL_BITS 3
#define CELL_EVIDENCE_SHIFT (CELL_CAUSE_BITS + CELL_LEVEL_BITS)

/* `evidence` is a row's id, or 0. */
static inline int64_t cell_diagnosis(unsigned int cause, unsigned int level, int64_t evidence)
{
	return evidence << CELL_EVIDENCE_SHIFT | level << CELL_CAUSE_BITS | cause;
}

static inline unsigned int diagnosis_number_cause(int64_t number)
{
	return number & ((1 << CELL_CAUSE_BITS) - 1);
}

static inline unsigned int diagnosis_number_level(int64_t number)
{
	return number >> CELL_CAUSE_BITS & ((1 << CELL_LEVEL_BITS) - 1);
}

static inline int64_t diagnosis_number_evidence(int64_t number)
{
	return number >> CELL_EVIDENCE_SHIFT;
}

/* The cause and the level stay. */
static inline void cell_drop_evidence(struct cell *cell)
{
	cell->diagnosis &= (1 << CELL_EVIDENCE_SHIFT) - 1;
}

/* How many of a cell's members, other than its sums, must be equal for two to belong together. */
enum cell_level {
	CELL_BY_PROCESS = 2,
	CELL_BY_SYMBOL,
	CELL_BY_OFFSET,
	CELL_BY_STACK,
	CELL_BY_DIAGNOSIS,
};

#define CELL(cells, index) (&g_array_index((cells), struct cell, (index)))

GArray *cells_create(void);
/* Sorts them, adds equal ones together and drops those that come to nothing. */
void cells_merge(GArray *cells);
/* In merged cells, the end of the run that starts at `first`. `sum`, if given, gets its total. */
guint cells_run(const GArray *cells, guint first, enum cell_level level, struct cell *sum);
/* In merged cells, the one that `like` would be added to, or NULL. */
const struct cell *cells_find(const GArray *cells, const struct cell *like);

/* One process's merged cells for one event. `diagnoses` stays empty if none has one. */
void cells_encode(const struct cell *cells, size_t count, GByteArray *blob, GByteArray *diagnoses);
/* Appends the blobs' cells. False if they are malformed. */
bool cells_decode(struct wire blob, struct wire diagnoses, int64_t event, int64_t process,
		  GArray *cells);
