/* LMDB: records in a mapped file, which is in the page cache, by string. */
#include <lmdb.h>
#include <unistd.h>

#include "twin.h"

#define KEYS (1 << 21)

static MDB_txn *transaction;
static MDB_dbi table;

static void must(int status)
{
	if (status)
		errx(1, "%s", mdb_strerror(status));
}

static struct draw build(void)
{
	char path[32], name[32], record[64] = { 1 };
	MDB_env *environment;

	snprintf(path, sizeof(path), "%d.mdb", getpid());
	must(mdb_env_create(&environment));
	must(mdb_env_set_mapsize(environment, 256 << 20));
	must(mdb_env_open(environment, path, MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOSYNC, 0600));
	unlink(path);
	must(mdb_txn_begin(environment, NULL, 0, &transaction));
	must(mdb_dbi_open(transaction, NULL, 0, &table));
	for (uint32_t key = FIRST_KEY; key < FIRST_KEY + KEYS; key++) {
		MDB_val by = { snprintf(name, sizeof(name), "order:%u", key), name };
		MDB_val value = { sizeof(record), record };

		must(mdb_put(transaction, table, &by, &value, MDB_APPEND));
	}
	must(mdb_txn_commit(transaction));
	must(mdb_txn_begin(environment, NULL, MDB_RDONLY, &transaction));
	/* Maps every page, so that the tail takes no page faults. */
	for (uint32_t key = FIRST_KEY; key < FIRST_KEY + KEYS; key += 16)
		look_up(key);
	return (struct draw){ .keys = KEYS, .hot_keys = 1024, .step = 1, .tail = 3 };
}

static uint64_t look_up(uint32_t key)
{
	char name[32];
	MDB_val by = { snprintf(name, sizeof(name), "order:%u", key), name }, value;
	uint64_t sum = 0;

	must(mdb_get(transaction, table, &by, &value));
	for (size_t i = 0; i < value.mv_size; i += 8)
		sum += ((const uint8_t *)value.mv_data)[i];
	return sum;
}
