/* The code that some samples fall in, and whether its hot part fits in the instruction cache. */
#pragma once

#include "analysis/footprint.h"
#include "model/cpu_cache.h"
#include "query/profile.h"

#define CODE_FOOTPRINT_DETAILS (DETAIL_PROCESS | DETAIL_SYMBOL | DETAIL_OFFSET)

struct code_function {
	const struct symbol *symbol;
	uint64_t space;
	GArray *spots;
	int64_t samples, value;
};

struct code_footprint {
	struct cpu_cache cache;
	bool shows_execution; /* else code may run and give no such samples */
	GArray *spots;
	GPtrArray *functions;
	int64_t samples, value;
	struct code_spot unplaced,
		unnamed; /* sums of the samples with no offset, and no function */
	GHashTable *spaces; /* a number for each file, and for each process's JIT code */
	GHashTable *by_name;
};

enum code_fit {
	FIT_UNKNOWN,
	FIT_SURELY,
	FIT_SURELY_NOT,
};

/* The least code that holds a share of the samples. */
struct hot_share {
	double share;
	struct footprint_size lines, pages;
	size_t function_lines; /* every line of enough functions to hold it; 0 if not known */
	int64_t crowded_lines; /* -1 if not known */
	double unseen; /* the chance that one more sample would fall in a new line */
	enum code_fit fit;
};

struct code_footprint *code_footprint_create(struct cpu_cache cache, const struct event *event);
void code_footprint_destroy(struct code_footprint *code);
DEFINE_AUTO(code_footprint, code_footprint_destroy)

/* `entry` is from a profile with CODE_FOOTPRINT_DETAILS, which must outlive `code`. */
void code_footprint_add(struct code_footprint *code, const struct sample *entry);
struct hot_share code_footprint_measure(const struct code_footprint *code, double share);
