/*
 * The part of the migration to format 3 that SQL cannot do: packing the blobs of formats 1 and 2.
 * Each bucket and recording is a transaction, so an upgrade that is interrupted goes on from there.
 */
#pragma once

#include "store/db.h"

bool upgrade_is_unfinished(struct db *db);
int upgrade_finish(struct db *db, struct error *error);
