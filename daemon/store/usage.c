#include "store/usage.h"

struct id_usage *usage_create(void)
{
	struct id_usage *usage = g_new0(struct id_usage, 1);

	for (int kind = 0; kind < USAGE_KINDS; kind++)
		usage->ids[kind] = id_table_create(NULL);
	return usage;
}

void usage_destroy(struct id_usage *usage)
{
	for (int kind = 0; kind < USAGE_KINDS; kind++)
		g_hash_table_unref(usage->ids[kind]);
	g_free(usage);
}

DEFINE_NUMBER_ORDER(compare_ids, uintptr_t)

static GByteArray *encode(GHashTable *set)
{
	guint count;
	g_autofree uintptr_t *ids = (uintptr_t *)g_hash_table_get_keys_as_array(set, &count);
	GByteArray *gaps = g_byte_array_new();

	qsort(ids, count, sizeof(*ids), compare_ids);
	for (guint i = 0; i < count; i++)
		wire_put_varint(gaps, ids[i] - (i ? ids[i - 1] : 0));
	return gaps;
}

int64_t usage_write(struct db *db, int64_t user, const struct id_usage *usage)
{
	g_autoptr(GByteArray) processes = encode(usage->ids[USED_PROCESSES]);
	g_autoptr(GByteArray) symbols = encode(usage->ids[USED_SYMBOLS]);
	g_autoptr(GByteArray) blob =
		columns_pack((GByteArray *[]){ processes, symbols }, USAGE_KINDS);

	db_value(db, "INSERT INTO usage VALUES (?, ?)", user, blob);
	return db_row_bytes(blob->len);
}

void usage_delete(struct db *db, int64_t user)
{
	db_value(db, "DELETE FROM usage WHERE user = ?", user);
}

void usage_visit(struct db *db, usage_visitor *visit, void *context)
{
	sqlite3_stmt *row = db_query(db, "SELECT user, ids FROM usage");
	g_autoptr(GByteArray) room = g_byte_array_new();

	while (db_next(db, row)) {
		struct wire gaps[USAGE_KINDS];
		int64_t user = db_int(row, 0);

		if (!columns_unpack(db_blob(row, 1), room, gaps, USAGE_KINDS)) {
			db_fail(db, SQLITE_CORRUPT, "a blob of the usage table is malformed");
			break;
		}
		for (int kind = 0; kind < USAGE_KINDS; kind++)
			for (uint64_t id = 0; wire_more(&gaps[kind]);)
				visit(context, user, kind, id += wire_varint(&gaps[kind]));
	}
}
