/* What is deleted for its age. A narrow bucket goes first, since its parent holds its totals. */
#pragma once

#include "store/db.h"

/* Within the caller's transaction. */
void retention_expire(struct db *db);
