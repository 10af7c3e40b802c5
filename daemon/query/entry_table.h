/* Adds samples up into a profile's entries. Only the query's thread may use it. */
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
 * sample's symbols and diagnosis, and the process, must last until entry_table_finish(); the sample
 * itself and its stack only for this call.
 */
void entry_table_add(struct entry_table *table, const struct sample *sample,
		     struct process *process, int64_t time);

/* Fills the profile's `entries`, with the corrections applied. Nothing may be added afterwards. */
void entry_table_finish(struct entry_table *table);
