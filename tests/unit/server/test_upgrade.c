/* From format 2, with what the fixtures lack: diagnoses, folded cells, and a failure halfway. */
#include <glib/gstdio.h>

#include "store/db.h"
#include "tests/unit/history_rig.h"
#include "tests/unit/unit.h"

static const char *const migrations[] = {
#include "migrations.inc"
};

/*
 * Each of two buckets has 3 samples at walk+8 called from main+5, of capacity in memory at 90 ns,
 * and 2 in walk whose offset and stack were folded. The recording has the first of those.
 */
static const char contents[] =
	"PRAGMA user_version = 2;"
	"INSERT INTO event VALUES (1, 'mem-wait', 'mem-wait', '', 0, 0, 1, 0, 2, 'ns', '');"
	"INSERT INTO cgroup VALUES (1, '/');"
	"INSERT INTO process VALUES (1, 7, 0, 1, 7, 7, 'app', 0, 0, NULL, 0);"
	"INSERT INTO object VALUES (1, '/app', '', 0, NULL, NULL);"
	"INSERT INTO symbol VALUES (1, 1, 32, 0, 'walk', '_Z4walk', 16), (2, 1, 64, 0, 'main', "
	"NULL, 16);"
	"INSERT INTO stack VALUES (1, 0, x'00020a');"
	"INSERT INTO evidence VALUES (1, 0, x'0000005a00000000');"
	"INSERT INTO bucket VALUES (1, 0, 1767225000e9, 1767225010e9, 1, 1, NULL, 1, 1, 0, 0),"
	"  (2, 0, 1767225010e9, 1767225020e9, 2, 2, NULL, 1, 1, 0, 0);"
	"INSERT INTO coverage SELECT id, 1, end - start, 0, 0 FROM bucket;"
	"INSERT INTO histogram SELECT id, 1, 1, 1, 5, 50 FROM bucket;"
	"INSERT INTO detail SELECT id, 1, 1, x'025002063c0053010400', x'a10100' FROM bucket;"
	"INSERT INTO recording VALUES (1, 0, 'run', 0, 100, 99, x'0a0e000202025002063c', x'a101');"
	"INSERT INTO recording_event VALUES (1, 0, 1, 0)";

static void begin(struct rig *rig, const char *then)
{
	struct error error;
	struct db db;

	rig_init(rig, 16 << 20);
	g_clear_pointer(&rig->store, store_close);
	g_unlink(STORE_FILE);
	db_open(&db, DB_WRITABLE);
	db_script(&db, migrations[0]);
	db_script(&db, migrations[1]);
	db_script(&db, contents);
	db_script(&db, then);
	assert_int_equal(db_result(&db, &error), 0);
	db_close(&db);
}

static void assert_first_row(struct rig *rig, const char *params, int64_t total, int64_t samples)
{
	g_autoptr(json_object) report = rig_ask(rig, query_report, params, NULL);
	json_object *row = json_object_array_get_idx(json_get(report, "rows"), 0);

	assert_int_equal(json_get_int(json_get(report, "total"), "samples"), total);
	assert_int_equal(json_get_int(json_get(report, "total"), "value"), total * 10);
	assert_int_equal(json_get_int(row, "samples"), samples);
	assert_int_equal(json_get_int(row, "offset"), 40);
	assert_int_equal(json_get_int(row, "latency_ns"), 90);
	assert_string_equal(json_get_text(row, "cause"), "capacity");
	assert_string_equal(json_line(json_get(row, "stack")), "[\"main\",\"walk\"]");
}

#define BY_ALL "'event':'mem-wait','by':'address,stack,cause,level'"

static void assert_is_whole(struct rig *rig)
{
	assert_first_row(rig, "{" BY_ALL "}", 10, 6);
	assert_first_row(rig, "{'record':'run'," BY_ALL "}", 3, 3);
	assert_int_equal(rig_sql("SELECT sum(samples) FROM samples WHERE symbol = 'walk'"), 10);
	assert_int_equal(rig_sql("SELECT count(*) FROM name WHERE linkage_name = '_Z4walk'"), 1);
	assert_int_equal(rig_sql("SELECT count(*) FROM sqlite_master WHERE name GLOB 'old_*'"), 0);
}

TEST(every_detail_is_kept_and_outlives_a_sweep)
{
	struct error error;
	struct rig rig;

	begin(&rig, "");
	assert_int_equal(rig_reopen(&rig, &error), 0);
	assert_is_whole(&rig);
	rig_trim(&rig, "SELECT 0 WHERE 0", 0);
	assert_is_whole(&rig);
	rig_clear(&rig);
}

TEST(an_interrupted_upgrade_goes_on_and_is_not_read_meanwhile)
{
	g_autoptr(json_object) report = NULL;
	struct error error;
	struct rig rig;

	begin(&rig, "CREATE TRIGGER interruption BEFORE UPDATE ON bucket WHEN old.id = 2 "
		    "BEGIN SELECT raise(ABORT, 'interrupted'); END");
	assert_int_equal(rig_reopen(&rig, &error), -EIO);
	assert_int_equal(rig_sql("SELECT count(*) FROM detail"), 1);
	report = rig_ask(&rig, query_report, "{}", NULL);
	assert_contains(json_line(json_get(report, "notes")), "could not be upgraded");
	rig_sql("DROP TRIGGER interruption");
	assert_int_equal(rig_reopen(&rig, &error), 0);
	assert_is_whole(&rig);
	rig_clear(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_detail_is_kept_and_outlives_a_sweep),
		cmocka_unit_test(an_interrupted_upgrade_goes_on_and_is_not_read_meanwhile),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
