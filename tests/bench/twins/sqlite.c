/* SQLite: rows of a table in memory, by primary key. */
#include <sqlite3.h>

#include "twin.h"

#define KEYS (1 << 21)

static sqlite3_stmt *query;

static struct draw build(void)
{
	char *script = sqlite3_mprintf(
		"create table orders(id integer primary key, amount, note);"
		"with recursive ids(id) as (values(%d) union all select id + 1 from ids limit %d)"
		"insert into orders select id, id, hex(zeroblob(30)) || id from ids;"
		"begin",
		FIRST_KEY, KEYS);
	sqlite3 *db;

	if (sqlite3_open(":memory:", &db) || sqlite3_exec(db, script, NULL, NULL, NULL) ||
	    sqlite3_prepare_v2(db, "select amount + length(note) from orders where id = ?", -1,
			       &query, NULL))
		errx(1, "%s", sqlite3_errmsg(db));
	sqlite3_free(script);
	/* Adjacent rows share pages, so more of them fit, and their searches are harder to predict.
	 */
	return (struct draw){ .keys = KEYS, .hot_keys = 1024, .step = 1, .tail = 2 };
}

static uint64_t look_up(uint32_t key)
{
	uint64_t found;

	sqlite3_bind_int64(query, 1, key);
	if (sqlite3_step(query) != SQLITE_ROW)
		errx(1, "no row %u", key);
	found = sqlite3_column_int64(query, 0);
	sqlite3_reset(query);
	return found;
}
