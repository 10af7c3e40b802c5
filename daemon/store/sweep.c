#include "store/sweep.h"

#include "store/tiers.h"
#include "store/usage.h"

/* For this long, `query --pid` can say what became of a process that was folded. */
#define FOLDED_PROCESS_KEPT (48 * tiers[2].width)
#define FOLDED_PROCESSES_SHARE 32
#define PROCESS_ROW_BYTES 110
/* Shares are in these parts of a byte, since a name may have thousands of users. */
#define PARTS 256

/* A table refers only to later ones. */
enum table {
	PROCESSES = USED_PROCESSES,
	SYMBOLS = USED_SYMBOLS,
	CGROUPS,
	NAMES,
	OBJECTS,
	TABLES,
	NO_TABLE = TABLES,
};

static const struct {
	const char *rows; /* each one's id, bytes, whether it must stay, and what it refers to */
	const char *deletion;
	enum table refers_to[2];
} tables[TABLES] = {
	[PROCESSES] = { "SELECT id, 110, folded_at > ?, cgroup_id FROM process",
			"DELETE FROM process WHERE id = ?",
			{ CGROUPS, NO_TABLE } },
	[SYMBOLS] = { "SELECT id, 40, ? IS NULL, name_id, object_id FROM symbol",
		      "DELETE FROM symbol WHERE id = ?",
		      { NAMES, OBJECTS } },
	[CGROUPS] = { "SELECT id, 30 + 2 * length(path) + "
		      "ifnull(length(namespace || pod || ifnull(container, '') || workload), 0), "
		      "? IS NULL FROM cgroup",
		      "DELETE FROM cgroup WHERE id = ?",
		      { NO_TABLE, NO_TABLE } },
	[NAMES] = { "SELECT id, 30 + length(name) + ifnull(length(linkage_name), 0), ? IS NULL "
		    "FROM name",
		    "DELETE FROM name WHERE id = ?",
		    { NO_TABLE, NO_TABLE } },
	[OBJECTS] = { "SELECT id, 80 + 2 * length(path || digest), ? IS NULL FROM object",
		      "DELETE FROM object WHERE id = ?",
		      { NO_TABLE, NO_TABLE } },
};

#define FIRST_REFERENCE 3

struct sweep {
	struct db *db;
	int64_t keep_folded_after;
	/* By id: first how many use the row, then what each of them is charged for it. */
	GHashTable *numbers[TABLES];
	GHashTable *charges; /* by user */
	int64_t user;
	int64_t charge; /* of `user`, not yet in `charges` */
};

static int64_t get(GHashTable *numbers, int64_t id)
{
	return (intptr_t)g_hash_table_lookup(numbers, ID_KEY(id));
}

static void add(GHashTable *numbers, int64_t id, int64_t amount)
{
	g_hash_table_insert(numbers, ID_KEY(id), ID_KEY(get(numbers, id) + amount));
}

static void count_use(void *context, int64_t user G_GNUC_UNUSED, enum usage_kind kind, int64_t id)
{
	add(((struct sweep *)context)->numbers[kind], id, 1);
}

static void delete_unused(struct sweep *sweep, enum table table)
{
	sqlite3_stmt *row = db_query(sweep->db, tables[table].rows, sweep->keep_folded_after);

	while (db_next(sweep->db, row)) {
		/* SQLite allows the current row to be deleted under a scan. */
		if (!db_int(row, 2) && !get(sweep->numbers[table], db_int(row, 0))) {
			db_value(sweep->db, tables[table].deletion, db_int(row, 0));
			db_new_epoch(sweep->db);
			continue;
		}
		for (int i = 0; i < 2 && tables[table].refers_to[i] != NO_TABLE; i++)
			add(sweep->numbers[tables[table].refers_to[i]],
			    db_int(row, FIRST_REFERENCE + i), 1);
	}
}

static void share_out(struct sweep *sweep, enum table table)
{
	sqlite3_stmt *row = db_query(sweep->db, tables[table].rows, sweep->keep_folded_after);

	while (db_next(sweep->db, row)) {
		int64_t users = get(sweep->numbers[table], db_int(row, 0));
		int64_t parts = db_int(row, 1) * PARTS;

		for (int i = 0; i < 2 && tables[table].refers_to[i] != NO_TABLE; i++)
			parts += get(sweep->numbers[tables[table].refers_to[i]],
				     db_int(row, FIRST_REFERENCE + i));
		if (users)
			g_hash_table_insert(sweep->numbers[table], ID_KEY(db_int(row, 0)),
					    ID_KEY(parts / users));
	}
}

static void change_user(struct sweep *sweep, int64_t user)
{
	add(sweep->charges, sweep->user, sweep->charge);
	sweep->user = user;
	sweep->charge = 0;
}

static void charge_use(void *context, int64_t user, enum usage_kind kind, int64_t id)
{
	struct sweep *sweep = context;

	if (user != sweep->user)
		change_user(sweep, user);
	sweep->charge += get(sweep->numbers[kind], id);
}

static void charge_users(struct sweep *sweep)
{
	g_autoptr(GArray) buckets = db_column(sweep->db, "SELECT id FROM bucket");
	g_autoptr(GArray) recordings = db_column(sweep->db, "SELECT id FROM recording");

	usage_visit(sweep->db, charge_use, sweep);
	change_user(sweep, 0);
	STRUCTS_FOR_EACH(const int64_t, id, i, buckets)
		db_value(sweep->db, "UPDATE bucket SET name_bytes = ? WHERE id = ?",
			 get(sweep->charges, *id) / PARTS, *id);
	STRUCTS_FOR_EACH(const int64_t, id, i, recordings)
		db_value(sweep->db, "UPDATE recording SET name_bytes = ? WHERE id = ?",
			 get(sweep->charges, usage_user_of_recording(*id)) / PARTS, *id);
}

void sweep_run(struct db *db, int64_t room)
{
	g_autoptr(GHashTable) charges = id_table_create(NULL);
	struct sweep sweep = { .db = db, .charges = charges };

	sweep.keep_folded_after = db_value(
		db,
		"SELECT max(0, ifnull((SELECT end FROM bucket ORDER BY last_sequence DESC), 0) - "
		"?, "
		"ifnull((SELECT folded_at FROM process ORDER BY 1 DESC LIMIT 1 OFFSET ?), 0))",
		FOLDED_PROCESS_KEPT, room / FOLDED_PROCESSES_SHARE / PROCESS_ROW_BYTES);
	for (int table = 0; table < TABLES; table++)
		sweep.numbers[table] = id_table_create(NULL);
	usage_visit(db, count_use, &sweep);
	for (int table = 0; table < TABLES; table++)
		delete_unused(&sweep, table);
	for (int table = TABLES; table--;)
		share_out(&sweep, table);
	charge_users(&sweep);
	for (int table = 0; table < TABLES; table++)
		g_hash_table_unref(sweep.numbers[table]);
	db_script(db, "DELETE FROM event WHERE id NOT IN (SELECT event_id FROM coverage) AND "
		      "id NOT IN (SELECT event_id FROM recording_event)");
}
