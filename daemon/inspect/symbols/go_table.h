/* The runtime's table of functions in Go 1.18 and later, which survives stripping. */
#pragma once

#include "inspect/job/elf_file.h"

struct go_table {
	uint64_t count;
	uint64_t text;
	size_t flags_offset; /* in a function's record */
	struct wire names;
	struct wire values;
	struct wire functions;
};

struct go_function {
	uint64_t start;
	uint64_t end;
	const char *name;
	struct wire depths; /* of the stack, as pairs of varints; empty for linked-in C code */
	bool outermost;
	bool changes_stack;
};

/* Returns whether the file has such a table. */
bool go_table_open(struct go_table *table, const struct elf_file *file);
/* False past the last function, or at one that is corrupt. */
bool go_table_get(const struct go_table *table, uint64_t index, struct go_function *function);
