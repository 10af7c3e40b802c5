/* Types and layouts as an excerpt keeps them (tables/excerpt.h). */
#pragma once

#include "inspect/job/elf_file.h"

/*
 * Adds what the instructions at these rising offsets touch to `types`. Adds the layouts of those
 * types to `layouts`, unless an earlier excerpt among the job's envelopes has them.
 */
void types_derive(struct job *job, struct elf_file *file, const GArray *offsets, GByteArray *types,
		  GByteArray *layouts);

/* Appends an answer for each of these rising offsets. */
void derived_types_write(const struct excerpt *derived, const GArray *offsets, GByteArray *reply);
/* A new array of every `struct type_layout`. `derived` may be NULL. */
GPtrArray *derived_layouts(const struct excerpt *derived);
