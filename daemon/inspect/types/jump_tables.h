/*
 * Where switches and computed gotos may lead. An extra target only loses some types, but a missed
 * one gives wrong answers, so this errs towards too many.
 */
#pragma once

#include "inspect/types/routine.h"

/* Indexes of ops. */
struct computed_jump {
	int from; /* NO_INDEX: any computed jump that has no entry of its own */
	int to;
	uint64_t table; /* the address of the table that says so */
};

/* Needs only the routine's ops. False if there is a table that it cannot read. */
bool jump_tables_read(struct debug_program *program, const struct routine *routine, GArray *jumps);
