/* The database's blobs. One is found corrupt, or is read; cells are written again unchanged. */
#include "fuzz.h"
#include "store/db_files.h"
#include "store/entities.h"
#include "store/evidence_row.h"
#include "store/recordings.h"

enum blob {
	CELLS,
	STACK,
	RECORDING,
	INNER_PIDS,
	DIAGNOSES,
	EVIDENCE,
	BLOB_KINDS
};

static struct db db;

static const struct cell two_cells[] = { { 0, 0, 1, 64, 1, 3, 3000, 0xb5 },
					 { 0, 0, 2, -2, -1, 1, 999, 0 } };

static void prepare(void)
{
	const struct evidence_row row = { { .latency_ns = 90,
					    .stride = -4096,
					    .sharer_count = 1,
					    .sharers = { { "rx", .use = USE_STORE, .width = 8 } } },
					  { 1 } };
	GByteArray *blob = g_byte_array_new(), *diagnoses = g_byte_array_new();
	GByteArray *evidence = g_byte_array_new();

	cells_encode(two_cells, G_N_ELEMENTS(two_cells), blob, diagnoses);
	evidence_row_encode(&row, evidence);
	fuzz_seed_choice(CELLS, blob);
	fuzz_seed_choice(DIAGNOSES, diagnoses);
	fuzz_seed_choice(EVIDENCE, evidence);
	fuzz_seed_texts((const char *[]){ "\1\1\1\22\1\44", "\2abcdefghij", "\3\5\7", NULL });
	db_open_empty(&db);
	db_script(&db, "INSERT INTO object VALUES (1, '/app', '', 0, NULL, NULL);"
		       "INSERT INTO symbol VALUES (1, 1, 64, 0, 'main', NULL, 64);"
		       "INSERT INTO cgroup VALUES (1, '/')");
	g_assert(!db.failure);
}

static void read_cells(struct wire input, struct wire numbers)
{
	g_autoptr(GArray) cells = cells_create();
	g_autoptr(GArray) again = cells_create();
	g_autoptr(GByteArray) blob = g_byte_array_new();
	g_autoptr(GByteArray) diagnoses = g_byte_array_new();

	if (!cells_decode(input, numbers, 1, 1, cells))
		return;
	cells_merge(cells);
	if (!cells->len)
		return;
	cells_encode(CELL(cells, 0), cells->len, blob, diagnoses);
	g_assert(cells_decode(wire_over(blob->data, blob->len),
			      wire_over(diagnoses->data, diagnoses->len), 1, 1, again));
	g_assert_cmpmem(cells->data, cells->len * sizeof(struct cell), again->data,
			again->len * sizeof(struct cell));
}

static void read_diagnoses(struct wire input)
{
	g_autoptr(GByteArray) blob = g_byte_array_new();
	g_autoptr(GByteArray) unused = g_byte_array_new();

	cells_encode(two_cells, G_N_ELEMENTS(two_cells), blob, unused);
	read_cells(wire_over(blob->data, blob->len), input);
}

static void read_row(enum blob kind, const GByteArray *blob)
{
	struct entities entities;

	db.failure = 0;
	entities_init(&entities, &db);
	if (kind == STACK) {
		db_value(&db, "REPLACE INTO stack VALUES (1, 0, coalesce(?, x''))", blob);
		g_assert(!entities_stack(&entities, 1) == !!db.failure);
	} else if (kind == EVIDENCE) {
		db_value(&db, "REPLACE INTO evidence VALUES (1, 0, coalesce(?, x''))", blob);
		g_assert(!entities_diagnosis(&entities, cell_diagnosis(0, 0, 1)) == !!db.failure);
	} else if (kind == RECORDING) {
		db_value(
			&db,
			"REPLACE INTO recording VALUES (1, 0, '', 0, 0, 1, coalesce(?, x''), NULL)",
			blob);
		g_array_unref(recordings_load(&db, 1));
	} else {
		db_value(&db, "REPLACE INTO process VALUES (1, 1, 0, 1, 1, 1, '', 0, 0, ?, 0)",
			 blob);
		g_assert(entities_process(&entities, 1));
	}
	g_assert(!db.failure || db.failure == SQLITE_CORRUPT);
	entities_clear(&entities);
}

static void run(struct wire input)
{
	enum blob kind = fuzz_choose(&input, BLOB_KINDS);
	g_autoptr(GByteArray) blob = fuzz_bytes(input);

	if (kind == CELLS)
		read_cells(input, wire_over(NULL, 0));
	else if (kind == DIAGNOSES)
		read_diagnoses(input);
	else
		read_row(kind, blob);
}

const struct fuzz_target fuzz_blobs = { "blobs", prepare, run };
