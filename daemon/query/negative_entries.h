/* Takes a profile's negative entries out of the entries that they correct. */
#pragma once

#include "model/batch.h"

/*
 * A correction of a stored sample is an entry of its own, since the database's symbols are not
 * those in memory. The sample may also have lost detail since, in the history or to pruning. An
 * entry that is used up is left with no samples.
 */
void negative_entries_cancel(struct sample *entries, size_t count);
