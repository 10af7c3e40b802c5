/* The database's blobs. One is found corrupt, or is read; cells are written again unchanged. */
#include <zstd.h>

#include "cells/evidence_row.h"
#include "fuzz.h"
#include "store/cell_blob.h"
#include "store/db_files.h"
#include "store/entities.h"
#include "store/folding.h"
#include "store/upgrade.h"

enum blob {
	CELLS,
	STACK,
	EVIDENCE,
	INNER_PIDS,
	OLD_CELLS,
	OLD_RECORDING,
	BLOB_KINDS
};

static struct db db;

static void open_database(struct db *opened)
{
	db_open_empty(opened);
	db_script(opened, "INSERT INTO object VALUES (1, '/app', '', 0, NULL, NULL, NULL);"
			  "INSERT INTO name VALUES (1, 0, 'main', NULL);"
			  "INSERT INTO symbol VALUES (1, 1, 64, 1, 64);"
			  "INSERT INTO event VALUES (1, '', '', '', 0, 0, 0, 0, 0, '', '');"
			  "INSERT INTO old_stack VALUES (1, 0, x'00010a');"
			  "INSERT INTO cgroup (id, path) VALUES (1, '/')");
	g_assert(!opened->failure);
}

/* Not compressed, or the checksum would refuse every change. */
static GByteArray *seed_of_cells(const GByteArray *evidence)
{
	AUTO(cells) *cells = cells_create();
	AUTO(id_usage) *usage = usage_create();
	uint32_t stack = cells_intern(cells, "\0\1\12\1\14\1\16", 7);
	uint32_t diagnosis =
		cell_diagnosis(5, 3, cells_intern(cells, evidence->data, evidence->len));
	GByteArray *columns[CELL_COLUMNS], *seed = g_byte_array_new();

	cells_add(cells,
		  &(struct cell){ 1, 9, stack, diagnosis, 1, CELL_IN_BOTH_VIEWS, 0, 3, 3072 });
	cells_add(cells, &(struct cell){ 1, CELL_FOLDED_OFFSET, stack, 0, 2, CELL_BY_STACK,
					 CELL_FOLDED_THREAD, 1, 999 });
	cells_add(cells,
		  &(struct cell){ 1, 4, CELL_FOLDED_STACK, 0, 2, CELL_BY_LINE, 0, -1, -999 });
	cell_columns_write(cells, usage, columns);
	for (int i = 0; i < CELL_COLUMNS; i++)
		wire_put_varint(seed, columns[i]->len);
	for (int i = 0; i < CELL_COLUMNS; i++) {
		wire_put_bytes(seed, columns[i]->data, columns[i]->len);
		g_byte_array_unref(columns[i]);
	}
	return seed;
}

static void prepare(void)
{
	const struct evidence_row row = { { .latency_ns = 90,
					    .stride = -4096,
					    .sharer_count = 1,
					    .sharers = { { "rx", .use = USE_STORE, .width = 8 } } },
					  { 1 } };
	GByteArray *evidence = g_byte_array_new();

	evidence_row_encode(&row, evidence);
	fuzz_seed_choice(CELLS, seed_of_cells(evidence));
	fuzz_seed_choice(EVIDENCE, evidence);
	fuzz_seed_texts((const char *[]){ "\1\1\1\22\1\44", "\3\5\7", "\4\2\120\2\6\74",
					  "\5\12\16\2\2\2\2\120\2\6\74", NULL });
	open_database(&db);
}

static bool unpack(struct wire blob, struct cells *cells)
{
	AUTO(cell_reader) *reader = cell_reader_create();

	cell_reader_open(reader, blob);
	return cell_reader_add_to(reader, cells);
}

static GByteArray *pack(struct cells *cells)
{
	AUTO(id_usage) *usage = usage_create();

	return cell_blob_write(cells, usage);
}

static void read_cells(struct wire input)
{
	size_t room = ZSTD_compressBound(input.left);
	g_autofree uint8_t *compressed = g_malloc(room);
	AUTO(cells) *cells = cells_create(), *again = cells_create();
	AUTO(dictionary) *dictionary = dictionary_create(&db);
	g_autoptr(GByteArray) blob = NULL, same = NULL;
	struct floors floors = folding_floors(input.left % 64, 0);

	if (!unpack(wire_over(compressed, ZSTD_compress(compressed, room, input.at, input.left, 1)),
		    cells))
		return;
	blob = pack(cells);
	g_assert(unpack(wire_over(blob->data, blob->len), again));
	same = pack(again);
	g_assert_cmpmem(blob->data, blob->len, same->data, same->len);
	folding_apply(dictionary, cells, &floors);
}

static void read_row(enum blob kind, struct wire input, const GByteArray *blob)
{
	struct entities entities;

	db.failure = 0;
	entities_init(&entities, &db);
	if (kind == STACK) {
		AUTO(stack) *stack = entities_stack(&entities, input);

		g_assert(!stack == !!db.failure);
	} else if (kind == EVIDENCE) {
		g_assert(entities_diagnosis(&entities, &(struct cell){ .diagnosis = 1 }, input) ||
			 db.failure);
	} else {
		db_value(&db, "REPLACE INTO process VALUES (1, 1, 0, 1, 1, 1, '', 0, 0, ?, 0)",
			 blob);
		g_assert(entities_process(&entities, 1));
	}
	g_assert(!db.failure || db.failure == SQLITE_CORRUPT);
	entities_clear(&entities);
}

static void upgrade(enum blob kind, const GByteArray *blob)
{
	struct error error;
	struct db old;
	int result;

	open_database(&old);
	if (kind == OLD_CELLS)
		db_value(&old, "INSERT INTO old_detail VALUES (1, 1, 1, coalesce(?, x''), NULL)",
			 blob);
	else
		db_value(&old, "INSERT INTO old_recording VALUES (1, ?, NULL)", blob);
	result = upgrade_finish(&old, &error);
	g_assert(result == 0 || result == -EBADMSG);
	db_close(&old);
}

static void run(struct wire input)
{
	enum blob kind = fuzz_choose(&input, BLOB_KINDS);
	g_autoptr(GByteArray) blob = fuzz_bytes(input);

	if (kind == CELLS)
		read_cells(input);
	else if (kind >= OLD_CELLS)
		upgrade(kind, blob);
	else
		read_row(kind, input, blob);
}

const struct fuzz_target fuzz_blobs = { "blobs", prepare, run };
