#include "store/db_files.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "store/state_dir.h"
#include "store/upgrade.h"

/* "CMON" */
#define APPLICATION_ID 0x434d4f4e

static const char *const migrations[] = {
#include "migrations.inc"
};

static const char *const names[DB_FILES] = { STORE_FILE, STORE_FILE "-wal", STORE_FILE "-shm" };

/* All 0 if there is none. */
static struct stat look_at(enum db_file file)
{
	struct stat status;

	return stat(names[file], &status) ? (struct stat){ 0 } : status;
}

/* A read-only connection, since closing a writable one would checkpoint the newer file. */
static int check_version(struct error *error)
{
	struct db db;
	int64_t version;
	int result;

	if (access(STORE_FILE, F_OK))
		return 0;
	db_open(&db, DB_READ_ONLY);
	version = db_value(&db, "PRAGMA user_version");
	result = db_result(&db, error);
	db_close(&db);
	if (version > (int64_t)G_N_ELEMENTS(migrations))
		return error_set(error, EPROTO,
				 "it has format %" G_GINT64_FORMAT
				 ", from a newer cachemon (this one reads up to %zu): upgrade, or "
				 "use another --state-dir",
				 version, G_N_ELEMENTS(migrations));
	return result == -EBADMSG ? result : 0;
}

static int migrate(struct db *db, struct error *error)
{
	int64_t version = db_value(db, "PRAGMA user_version");
	int result = db_result(db, error);

	for (size_t next = MAX(version, 0); result == 0 && next < G_N_ELEMENTS(migrations);
	     next++) {
		g_autofree char *stamp =
			g_strdup_printf("PRAGMA user_version = %zu; PRAGMA application_id = %d",
					next + 1, APPLICATION_ID);

		db_begin(db);
		db_script(db, migrations[next]);
		db_script(db, stamp);
		result = db_commit(db, error);
	}
	return result ?: upgrade_finish(db, error);
}

int db_files_open(struct db_files *files, struct db *db, uint64_t log_bytes, struct error *error)
{
	g_autofree char *log_limits =
		g_strdup_printf("PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d",
				(int)(log_bytes / DB_PAGE_BYTES), (int)log_bytes);
	int result = check_version(error);

	if (result < 0)
		return result;
	db_open(db, DB_WRITABLE);
	/* auto_vacuum can be set only on a new file. */
	if (!db_value(db, "PRAGMA page_count"))
		db_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
	/* In WAL mode, NORMAL risks only the last commits before a power cut. */
	db_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
	/* Some distributions have it write zeros over every page that is freed. */
	db_script(db, "PRAGMA secure_delete = FAST");
	db_script(db, log_limits);
	result = migrate(db, error);
	for (int file = 0; file < DB_FILES; file++)
		files->inodes[file] = look_at(file).st_ino;
	for (int file = 0; result == -EIO && file < DB_FILES; file++)
		if (access(names[file], R_OK | W_OK) && errno == EACCES)
			return error_set(error, EACCES,
					 "user %u may not write %s: give it to that user",
					 geteuid(), names[file]);
	return result;
}

void db_open_empty(struct db *db)
{
	db_open(db, DB_IN_MEMORY);
	for (size_t i = 0; i < G_N_ELEMENTS(migrations); i++)
		db_script(db, migrations[i]);
}

bool db_files_are_outdated(struct db *db)
{
	return db_value(db, "PRAGMA user_version") < (int64_t)G_N_ELEMENTS(migrations) ||
	       upgrade_is_unfinished(db);
}

static bool has_name(const struct db_files *files, enum db_file file)
{
	return files->inodes[file] && look_at(file).st_ino == files->inodes[file];
}

static bool was_emptied(const struct db_files *files)
{
	struct stat status = look_at(DB_FILE_MAIN);

	return status.st_ino == files->inodes[DB_FILE_MAIN] && !status.st_size;
}

/* The first file that has lost its name or been emptied, or DB_FILES. */
static enum db_file first_lost(const struct db_files *files)
{
	enum db_file file = DB_FILE_MAIN;

	if (was_emptied(files))
		return file;
	while (file < DB_FILES && has_name(files, file))
		file++;
	return file;
}

/* Copies the log into it first. If that fails and the main file is in use, it stays open. */
static int close_database(const struct db_files *files, struct db *db, bool is_gone,
			  struct error *error)
{
	bool is_held;

	/* This goes through the open descriptors, so it also completes a file that was moved. */
	db->failure = 0;
	is_held = !was_emptied(files) && db_value(db, "PRAGMA wal_checkpoint(TRUNCATE)");
	if (!is_gone && db->failure)
		return db_result(db, error);
	if (!is_gone && is_held)
		return error_set(error, EBUSY,
				 "the database's files have changed, and a reader is "
				 "holding the old ones");
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	/* SQLite would replay the old log into the next database of that name. */
	for (int file = DB_FILE_LOG; is_gone && file < DB_FILES; file++)
		if (has_name(files, file))
			unlink(names[file]);
	db_close(db);
	return 0;
}

int db_files_follow(const struct db_files *files, struct db *db, struct error *error)
{
	enum db_file lost = db->handle ? first_lost(files) : DB_FILES;
	int result = lost == DB_FILES ? 0 : close_database(files, db, lost == DB_FILE_MAIN, error);

	if (lost == DB_FILES || result < 0)
		return result;
	if (lost != DB_FILE_MAIN)
		log_line("%s was deleted or moved: it is made again, and nothing is lost",
			 names[lost]);
	else if (look_at(DB_FILE_MAIN).st_size)
		log_line(STORE_FILE " was replaced: the history is now that file's");
	else
		log_line(STORE_FILE " was deleted, emptied or moved: a new history is begun");
	return 0;
}

uint64_t db_files_bytes(void)
{
	return look_at(DB_FILE_MAIN).st_size + look_at(DB_FILE_LOG).st_size +
	       look_at(DB_FILE_INDEX).st_size;
}

int db_files_set_aside(const char *cause, struct error *error)
{
	static const char *const suffixes[] = { "-wal", "-shm", "" };
	g_autofree char *name =
		g_strdup_printf(SET_ASIDE_PREFIX "%" G_GINT64_FORMAT, clock_wall() / NS_PER_MS);

	for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
		g_autofree char *from = g_strconcat(STORE_FILE, suffixes[i], NULL);
		g_autofree char *to = g_strconcat(name, suffixes[i], NULL);

		if (rename(from, to) && errno != ENOENT)
			return error_from_errno(error, "it is corrupt, and cannot be set aside");
	}
	log_line("the database is corrupt (%s): it is kept as %s, and a new one is begun", cause,
		 name);
	return 0;
}
