#include "store/schema.h"

#include <errno.h>
#include <unistd.h>

#include "store/state_dir.h"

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
	/* auto_vacuum can be set only on a new file. */
	if (!db_value(db, "PRAGMA page_count"))
		db_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
	/* In WAL mode, NORMAL risks only the last commits before a power cut. */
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
