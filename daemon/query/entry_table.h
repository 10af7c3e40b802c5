/*
 * Adds samples up into a profile's entries, within the query's allowance of memory. Past that, it
 * shortens the rarest stacks, folds the smallest entries and adds a note; the totals stay exact.
 * Only the query's thread may use it.
 */
#pragma once

#include "query/profile.h"

/*
 * `profile` has its `selection` and `details`, and gets its `entries` from the table, which must
 * therefore last as long. The selection's `step` may be chosen later, before the first sample.
 */
struct entry_table *entry_table_create(struct query *query, struct profile *profile);
void entry_table_destroy(struct entry_table *table);

/*
 * Counts a sample as `process`'s, at `time`. `process` may be NULL without DETAIL_PROCESS. The
 * sample's symbols must last as long as the table, its diagnosis and the process until
 * entry_table_finish(), and the sample itself and its stack only for this call.
 */
void entry_table_add(struct entry_table *table, const struct sample *sample,
		     struct process *process, int64_t time);

/* Fills the profile's `entries`, with the corrections applied. Nothing may be added afterwards. */
void entry_table_finish(struct entry_table *table);
