#include "store/db_files.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "store/state_dir.h"

const char *db_files_name(enum db_file file)
{
	static const char *const names[DB_FILES] = { STORE_FILE, STORE_FILE "-wal",
						     STORE_FILE "-shm" };

	return names[file];
}

/* All 0 if there is none. */
static struct stat look_at(enum db_file file)
{
	struct stat status;

	return stat(db_files_name(file), &status) ? (struct stat){ 0 } : status;
}

struct db_files db_files_find(void)
{
	struct db_files files;

	for (int file = 0; file < DB_FILES; file++)
		files.inodes[file] = look_at(file).st_ino;
	return files;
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

enum db_file db_files_first_lost(const struct db_files *files)
{
	enum db_file file = DB_FILE_MAIN;

	if (was_emptied(files))
		return file;
	while (file < DB_FILES && has_name(files, file))
		file++;
	return file;
}

int db_files_close(const struct db_files *files, struct db *db, struct error *error)
{
	bool is_gone = db_files_first_lost(files) == DB_FILE_MAIN;
	bool is_held;

	/* This goes through the open descriptors, so it also completes a file that was moved. */
	db->failure = 0;
	is_held = !was_emptied(files) && db_value(db, "PRAGMA wal_checkpoint(TRUNCATE)");
	if (!is_gone && db->failure)
		return db_result(db, error);
	if (!is_gone && is_held)
		return error_set(
			error, EBUSY,
			"the database's files have changed, and a reader is holding the old "
			"ones");
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	/* SQLite would replay the old log into the next database of that name. */
	for (int file = DB_FILE_LOG; is_gone && file < DB_FILES; file++)
		if (has_name(files, file))
			unlink(db_files_name(file));
	db_close(db);
	return 0;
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
