/* One function's instructions, cold parts included, where they jump, and the blocks they form. */
#pragma once

#include "inspect/types/program.h"

#define NO_INDEX (-1)

struct block {
	int first; /* its ops are [first, end) */
	int end;
	int rank; /* its place in `order` */
	bool is_root; /* the function's start, or an exception's landing pad */
	bool dispatches; /* stands for an interpreter's computed gotos, all through one table */
	GArray *from; /* blocks' indexes */
	GArray *to;
};

struct routine {
	Dwarf_Die die;
	uint64_t entry; /* 0 if it has only a single instruction of the function */
	struct op *ops; /* by address */
	int op_count;
	/* The first has no ops: it links computed jumps to every place that they may reach. */
	struct block *blocks;
	int block_count;
	GArray *order; /* blocks' indexes, each before its successors except around a loop */
	bool *starts_block; /* for each op */
	GHashTable *callees; /* a call's return address to the Dwarf_Die of what it calls */
};

/*
 * NULL if the function cannot be decoded throughout, or where its jumps lead is not known. With
 * `only`, it is just that instruction, as though nothing were known of how it is reached.
 */
struct routine *routine_create(struct debug_program *program, Dwarf_Die *function,
			       const struct op *only);
void routine_destroy(struct routine *routine);
DEFINE_AUTO(routine, routine_destroy)

/* The first op at or after `address`, which may be `op_count`. */
int routine_seek(const struct routine *routine, uint64_t address);
/* The op at exactly `address`, or NO_INDEX. */
int routine_find(const struct routine *routine, uint64_t address);
/* NULL if it is not known. */
Dwarf_Die *routine_callee(const struct routine *routine, const struct op *call);
