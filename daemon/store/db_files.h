/*
 * The database's three files. The writer notes which it has open, so that it never goes on writing
 * to one that has been deleted or replaced.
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

/* The files that have the database's names now. */
struct db_files db_files_find(void);
/* The first of these that has lost its name or been emptied, or DB_FILES. */
enum db_file db_files_first_lost(const struct db_files *files);
const char *db_files_name(enum db_file file);

/*
 * Closes the database that has these files open, with its log copied into it. If that cannot be
 * done while the main file is still in use, it stays open.
 */
int db_files_close(const struct db_files *files, struct db *db, struct error *error);
/* Renames a corrupt database, which must be closed. Nothing is ever deleted. */
int db_files_set_aside(const char *cause, struct error *error);
