/*
 * The database's three files, brought to the current format by the migrations in schema/. The
 * writer notes which it has open, so that it never goes on writing to one that has been deleted or
 * replaced.
 */
#pragma once

#include <sys/types.h>

#include "store/db.h"

enum db_file {
	DB_FILE_MAIN,
	DB_FILE_LOG,
	DB_FILE_INDEX,
	DB_FILES,
};

struct db_files {
	ino_t inodes[DB_FILES];
};

/* To write. -EPROTO, with the file untouched, if a newer version wrote it; -EBADMSG if corrupt. */
int db_files_open(struct db_files *files, struct db *db, uint64_t log_bytes, struct error *error);
/* A database in memory, with every table and no rows. */
void db_open_empty(struct db *db);

/* Whether the writer has yet to bring it to the current format. */
bool db_files_are_outdated(struct db *db);

/* Closes `db` if one of these files, which it has open, has lost its name or been emptied. */
int db_files_follow(const struct db_files *files, struct db *db, struct error *error);
/* Their total size. Any thread. */
uint64_t db_files_bytes(void);
/* Renames a corrupt database, which must be closed. Nothing is ever deleted. */
int db_files_set_aside(const char *cause, struct error *error);
