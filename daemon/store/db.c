#include "store/db.h"

#include <errno.h>
#include <pthread.h>

#include "store/state_dir.h"

#define VFS_NAME "cachemon-relative"
#define BUSY_WAIT_MS 2000
#define ROW_OVERHEAD 36

static int keep_path(sqlite3_vfs *vfs G_GNUC_UNUSED, const char *path, int size, char *out)
{
	g_strlcpy(out, path, size);
	return SQLITE_OK;
}

/* SQLite makes paths absolute, but the server may have no access to the parent directories. */
static void register_vfs(void)
{
	static sqlite3_vfs relative;

	if (!sqlite3_vfs_find(NULL))
		return;
	relative = *sqlite3_vfs_find(NULL);
	relative.zName = VFS_NAME;
	relative.xFullPathname = keep_path;
	sqlite3_vfs_register(&relative, 0);
}

void db_fail(struct db *db, int code, const char *text)
{
	if (db->failure)
		return;
	db->failure = code;
	error_format(&db->error, "%s", text);
}

static bool succeeded(struct db *db, int code)
{
	if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
		return true;
	db_fail(db, code & 0xff, sqlite3_errmsg(db->handle));
	return false;
}

static void finalize(void *statement)
{
	sqlite3_finalize(statement);
}

void db_new_epoch(struct db *db)
{
	db->epoch = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
}

void db_open(struct db *db, enum db_mode mode)
{
	static const char *const uris[] = { [DB_READ_ONLY] = "./" STORE_FILE,
					    [DB_WRITABLE] = "./" STORE_FILE,
					    [DB_IMMUTABLE] = "file:./" STORE_FILE "?immutable=1",
					    [DB_IN_MEMORY] = ":memory:" };
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int flags = mode == DB_WRITABLE || mode == DB_IN_MEMORY
			    ? SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE
			    : SQLITE_OPEN_READONLY;

	pthread_once(&once, register_vfs);
	*db = (struct db){ .statements = g_hash_table_new_full(NULL, NULL, NULL, finalize) };
	db_new_epoch(db);
	if (succeeded(db, sqlite3_open_v2(uris[mode], &db->handle,
					  flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, VFS_NAME)))
		sqlite3_busy_timeout(db->handle, BUSY_WAIT_MS);
	db_script(db, "PRAGMA cache_size = -1024; PRAGMA temp_store = MEMORY");
	/* SQLite silently falls back to read-only, and stays so after the disk recovers. */
	if (mode == DB_WRITABLE && !db->failure && sqlite3_db_readonly(db->handle, "main"))
		db_fail(db, SQLITE_READONLY, "the database is read-only");
}

void db_close(struct db *db)
{
	g_clear_pointer(&db->statements, g_hash_table_unref);
	sqlite3_close(db->handle);
	db->handle = NULL;
}

int db_result(const struct db *db, struct error *error)
{
	if (!db->failure)
		return 0;
	*error = db->error;
	switch (db->failure) {
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return -EBADMSG;
	case SQLITE_FULL:
		return -ENOSPC;
	case SQLITE_INTERRUPT:
		return -ETIMEDOUT;
	default:
		return -EIO;
	}
}

void db_script(struct db *db, const char *sql)
{
	if (!db->failure)
		succeeded(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
}

void db_begin(struct db *db)
{
	db->failure = 0;
	if (!sqlite3_get_autocommit(db->handle)) /* even the last rollback failed */
		db_script(db, "ROLLBACK");
	db_value(db, "BEGIN IMMEDIATE");
}

int db_commit(struct db *db, struct error *error)
{
	db_value(db, "COMMIT");
	if (db->failure) {
		for (sqlite3_stmt *open = NULL; (open = sqlite3_next_stmt(db->handle, open));)
			sqlite3_reset(open);
		sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
		db_new_epoch(db);
	}
	return db_result(db, error);
}

struct db_parameter db_integer_parameter(int64_t integer)
{
	return (struct db_parameter){ SQLITE_INTEGER, .integer = integer };
}

struct db_parameter db_text_parameter(const char *text)
{
	return (struct db_parameter){ SQLITE_TEXT, .pointer = text };
}

struct db_parameter db_blob_parameter(const GByteArray *blob)
{
	return (struct db_parameter){ SQLITE_BLOB, .pointer = blob };
}

static int bind(sqlite3_stmt *statement, int at, const struct db_parameter *parameter)
{
	const GByteArray *blob;

	if (parameter->type == SQLITE_INTEGER)
		return sqlite3_bind_int64(statement, at, parameter->integer);
	if (parameter->type == SQLITE_TEXT)
		return sqlite3_bind_text(statement, at, parameter->pointer, -1, SQLITE_STATIC);
	blob = parameter->pointer;
	return sqlite3_bind_blob(statement, at, blob ? blob->data : NULL, blob ? blob->len : 0,
				 SQLITE_STATIC);
}

sqlite3_stmt *db_bind(struct db *db, const char *sql, const struct db_parameter *parameters)
{
	sqlite3_stmt *statement = g_hash_table_lookup(db->statements, sql);

	if (db->failure)
		return NULL;
	if (!statement) {
		if (!succeeded(db, sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL)))
			return NULL;
		g_hash_table_insert(db->statements, (char *)sql, statement);
	}
	sqlite3_reset(statement);
	for (int i = 0; parameters[i].type; i++)
		succeeded(db, bind(statement, i + 1, &parameters[i]));
	return statement;
}

bool db_next(struct db *db, sqlite3_stmt *statement)
{
	int code;

	/* A column that could not be read for want of memory looks like NULL. */
	if (statement && sqlite3_errcode(db->handle) == SQLITE_NOMEM &&
	    sqlite3_stmt_busy(statement))
		succeeded(db, SQLITE_NOMEM);
	if (db->failure)
		return false;
	code = sqlite3_step(statement);
	return succeeded(db, code) && code == SQLITE_ROW;
}

int64_t db_finish(struct db *db, sqlite3_stmt *statement)
{
	int64_t value = 0;

	if (db_next(db, statement)) {
		value = db_int(statement, 0);
		sqlite3_reset(statement);
	}
	return value;
}

int64_t db_inserted(struct db *db, sqlite3_stmt *statement)
{
	db_finish(db, statement);
	return db->failure ? 0 : sqlite3_last_insert_rowid(db->handle);
}

GArray *db_collect(struct db *db, sqlite3_stmt *statement)
{
	GArray *values = g_array_new(FALSE, FALSE, sizeof(int64_t));

	while (db_next(db, statement)) {
		int64_t value = db_int(statement, 0);

		g_array_append_val(values, value);
	}
	return values;
}

struct wire db_blob(sqlite3_stmt *row, int column)
{
	const void *data = sqlite3_column_blob(row, column);

	return wire_over(data, data ? sqlite3_column_bytes(row, column) : 0);
}

int64_t db_used_bytes(struct db *db)
{
	return (db_value(db, "PRAGMA page_count") - db_value(db, "PRAGMA freelist_count")) *
	       DB_PAGE_BYTES;
}

int64_t db_row_bytes(int64_t text_bytes)
{
	int64_t bytes = text_bytes + ROW_OVERHEAD;

	/* A row that fits in a page is not split between two. */
	return bytes > DB_PAGE_BYTES ? bytes : DB_PAGE_BYTES / (DB_PAGE_BYTES / bytes);
}
