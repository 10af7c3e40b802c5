/* Bringing the database file to the current format, with the migrations in schema/. */
#pragma once

#include "store/db.h"

/* -EPROTO, with the file untouched, if a newer version wrote it; -EBADMSG if it is corrupt. */
int schema_open(struct db *db, uint64_t log_bytes, struct error *error);

/* A database in memory, with every table and no rows. */
void schema_open_empty(struct db *db);
