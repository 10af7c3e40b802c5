/*
 * Combines the types that DWARF gives the registers at one instruction with those inferred from
 * earlier instructions.
 */
#pragma once

#include "inspect/types/value.h"
#include "inspect/types/variables.h"

struct type_evidence {
	struct debug_program *program;
	const GPtrArray *bindings;
	struct state *state;
};

/* Gives the registers that hold variables their types. */
void evidence_apply(const struct type_evidence *evidence);

/* What an access at `sum` touches. Call it after evidence_apply(). */
enum typing evidence_find_field(const struct type_evidence *evidence, const struct sum *sum,
				const struct access *access, struct field_path *path);

/* The word at `sum`. */
struct value evidence_load(const struct type_evidence *evidence, const struct sum *sum);
