/* Deletes the names that nothing uses, and shares out the size of the rest among their users. */
#pragma once

#include "store/db.h"

/* Within the caller's transaction. Sets every `name_bytes`. `room` is the database's. */
void sweep_run(struct db *db, int64_t room);
