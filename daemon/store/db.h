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
	uint64_t
		epoch; /* random; it changes whenever a row id that was read may have become void */
	int failure; /* a result code */
	struct error error;
};

enum db_mode {
	DB_READ_ONLY,
	DB_WRITABLE,
	DB_IMMUTABLE, /* read with no log and no locks, so only while nothing can write */
	DB_IN_MEMORY,
};

/* Opens STORE_FILE in the working directory. Close it even if that failed. */
void db_open(struct db *db, enum db_mode mode);
void db_close(struct db *db);

/* 0, or the failure as an errno: -EBADMSG if the file is corrupt. */
int db_result(const struct db *db, struct error *error);
void db_fail(struct db *db, int code, const char *text);

void db_new_epoch(struct db *db);

/* Statements with no parameters, which are not kept. */
void db_script(struct db *db, const char *sql);
/* Clears the failure and begins a write transaction. */
void db_begin(struct db *db);
/* Commits, or rolls back if anything failed. */
int db_commit(struct db *db, struct error *error);

/*
 * db_query(db, sql, parameters...) returns a statement to read with db_next(). `sql` must be a
 * literal. Each of up to 10 parameters is an integer, a string or a GByteArray pointer; any other
 * type does not compile. A null pointer is SQL's NULL. They must last until it has been read.
 */
#define db_query(db, sql, ...) \
	db_bind((db), (sql), (const struct db_parameter[]){ __VA_OPT__(DB_10(__VA_ARGS__)){ 0 } })
bool db_next(struct db *db, sqlite3_stmt *statement);
/* Runs a statement and returns the first column of its first row, else 0. */
int64_t db_finish(struct db *db, sqlite3_stmt *statement);
#define db_value(db, ...) db_finish((db), db_query((db), __VA_ARGS__))
/* Runs an INSERT and returns the new row's id. */
int64_t db_inserted(struct db *db, sqlite3_stmt *statement);
#define db_insert(db, ...) db_inserted((db), db_query((db), __VA_ARGS__))
/* The first column of every row, as int64_t. */
GArray *db_collect(struct db *db, sqlite3_stmt *statement);
#define db_column(db, ...) db_collect((db), db_query((db), __VA_ARGS__))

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

/* The rest is only for db_query(). */

struct db_parameter {
	int type; /* SQLITE_INTEGER, SQLITE_TEXT or SQLITE_BLOB; 0 ends a list */
	int64_t integer;
	const void *pointer;
};

sqlite3_stmt *db_bind(struct db *db, const char *sql, const struct db_parameter *parameters);
struct db_parameter db_integer_parameter(int64_t integer);
struct db_parameter db_text_parameter(const char *text);
struct db_parameter db_blob_parameter(const GByteArray *blob);

/* Adding 0 promotes bools, enums and narrow integers. */
/* clang-format off */
#define DB_1(value) _Generic((value) + 0,                                       \
	int: db_integer_parameter, unsigned int: db_integer_parameter,          \
	int64_t: db_integer_parameter, uint64_t: db_integer_parameter,          \
	char *: db_text_parameter, const char *: db_text_parameter,             \
	GByteArray *: db_blob_parameter, const GByteArray *: db_blob_parameter)(value),
/* clang-format on */
#define DB_2(first, ...) DB_1(first) __VA_OPT__(DB_1(__VA_ARGS__))
#define DB_3(first, ...) DB_1(first) __VA_OPT__(DB_2(__VA_ARGS__))
#define DB_4(first, ...) DB_1(first) __VA_OPT__(DB_3(__VA_ARGS__))
#define DB_5(first, ...) DB_1(first) __VA_OPT__(DB_4(__VA_ARGS__))
#define DB_6(first, ...) DB_1(first) __VA_OPT__(DB_5(__VA_ARGS__))
#define DB_7(first, ...) DB_1(first) __VA_OPT__(DB_6(__VA_ARGS__))
#define DB_8(first, ...) DB_1(first) __VA_OPT__(DB_7(__VA_ARGS__))
#define DB_9(first, ...) DB_1(first) __VA_OPT__(DB_8(__VA_ARGS__))
#define DB_10(first, ...) DB_1(first) __VA_OPT__(DB_9(__VA_ARGS__))
