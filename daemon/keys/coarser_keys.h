/* Finds a `--by` that tells more than one whose samples are largely in the "other" row. */
#pragma once

#include "keys/key.h"

/*
 * Adds a note that names such keys, if the profiles, which were loaded with these `keys`, need any
 * and show that they would help. `second` may be NULL.
 */
void coarser_keys_note(struct query *query, const struct keys *keys, const struct profile *first,
		       const struct profile *second);
