/*
 * One SQLite connection, for one thread at a time. The first failure sticks: later statements do
 * nothing and return no rows, so a transaction is written straight through and checked at its end.
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"
#include "common/wire.h"

#define DB_PAGE_BYTES 4096

struct db {
	sqlite3 *handle;
	GHashTable *statements; /* by the address of their text */
	int failure; /* a result code */
	struct error error;
};

/* Opens STORE_FILE in the working directory. Close it even if that failed. */
void db_open(struct db *db, bool writable);
/* For reading with no log and no locks, which is right only while nothing can write. */
void db_open_immutable(struct db *db);
void db_open_in_memory(struct db *db);
void db_close(struct db *db);

/* 0, or the failure as an errno: -EBADMSG if the file is corrupt. */
int db_result(const struct db *db, struct error *error);
void db_fail(struct db *db, int code, const char *text);

/* Statements with no parameters, which are not kept. */
void db_script(struct db *db, const char *sql);
/* Clears the failure and begins a write transaction. */
void db_begin(struct db *db);
/* Commits, or rolls back if anything failed. */
int db_commit(struct db *db, struct error *error);

/*
 * `sql` must be a literal. `types` has a letter for each parameter: i for int64_t, t for a string
 * or NULL, b for a GByteArray pointer or NULL. They must last until the statement has been read.
 */
sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...);
bool db_next(struct db *db, sqlite3_stmt *statement);
/* Runs a statement and returns the first column of its first row, else 0. */
int64_t db_finish(struct db *db, sqlite3_stmt *statement);
#define db_value(db, ...) db_finish((db), db_query((db), __VA_ARGS__))
/* Runs an INSERT and returns the new row's id. */
int64_t db_inserted(struct db *db, sqlite3_stmt *statement);
#define db_insert(db, ...) db_inserted((db), db_query((db), __VA_ARGS__))
/* The first column of every row, as int64_t. */
GArray *db_column(struct db *db, sqlite3_stmt *statement);

static inline int64_t db_int(sqlite3_stmt *row, int column)
{
	return sqlite3_column_int64(row, column);
}

static inline const char *db_text(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}

struct wire db_blob(sqlite3_stmt *row, int column);

/* Of the pages that are not free. */
int64_t db_used_bytes(struct db *db);
/* Roughly what a row with this much text takes, with its entry in an index. */
int64_t db_row_bytes(int64_t text_bytes);
