#include "store/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "store/disk.h"

/* "CMON" */
#define APPLICATION_ID 0x434d4f4e

static const char *const migrations[] = {
#include "migrations.inc"
};

/* A read-only connection, since closing a writable one would checkpoint the newer file. */
static int check_version(struct error *error)
{
	struct db db;
	int64_t version;
	int result;

	if (access(STORE_FILE, F_OK))
		return 0;
	db_open(&db, false);
	version = db_value(&db, "PRAGMA user_version", "");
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
	int64_t version = db_value(db, "PRAGMA user_version", "");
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
	return result;
}

int schema_open(struct db *db, uint64_t log_bytes, struct error *error)
{
	g_autofree char *log_limits =
		g_strdup_printf("PRAGMA wal_autocheckpoint = %d; PRAGMA journal_size_limit = %d",
				(int)(log_bytes / DB_PAGE_BYTES), (int)log_bytes);
	int result = check_version(error);

	if (result < 0)
		return result;
	db_open(db, true);
	/* Only a new file takes the first. In WAL mode, NORMAL risks nothing but a power cut's last
	 * commit. */
	if (!db_value(db, "PRAGMA page_count", ""))
		db_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
	db_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL");
	db_script(db, log_limits);
	return migrate(db, error);
}

void schema_open_empty(struct db *db)
{
	db_open_in_memory(db);
	for (size_t i = 0; i < G_N_ELEMENTS(migrations); i++)
		db_script(db, migrations[i]);
}

int schema_set_aside(const char *cause, struct error *error)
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
