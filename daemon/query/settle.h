#pragma once

#include <glib.h>

/*
 * A correction of a stored sample makes a negative entry of its own, since the database's symbols
 * are not the ones in memory. This adds into each the entries that have the same names, which are
 * left at nothing.
 */
void settle_corrections(GPtrArray *entries);
