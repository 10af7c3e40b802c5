/* What gives way when the database outgrows its room, and that a day's totals never do. */
#include "common/clock.h"
#include "store/quotas.h"
#include "tests/unit/history_rig.h"
#include "tests/unit/unit.h"

#define DAY (86400 * NS_PER_S)
#define CAP (4 << 20)
#define OLD_DAYS 40
#define OLD "start < 1767225600000000000 + 40 * 86400000000000"

static const struct rig_load usual = { .samples = 100, .services = 5, .functions = 60 };
static const struct rig_load nothing = { 0 };

struct bench {
	struct rig rig;
	int64_t old_rows;
	FILE *log;
	int real_log;
};

static int64_t old_rows(void)
{
	return rig_sql("SELECT count(*) FROM histogram JOIN bucket ON id = bucket_id "
		       "WHERE tier = 3 AND " OLD);
}

static void begin(struct bench *bench, uint64_t cap, unsigned int days)
{
	rig_init(&bench->rig, cap);
	rig_run(&bench->rig, days, DAY, &usual);
	bench->old_rows = old_rows();
	bench->log = tmpfile();
	bench->real_log = dup(STDERR_FILENO);
	dup2(fileno(bench->log), STDERR_FILENO);
}

/* Returns what was logged. */
static char *end(struct bench *bench)
{
	char *log = g_malloc0(1 << 16);

	rig_clear(&bench->rig);
	dup2(bench->real_log, STDERR_FILENO);
	close(bench->real_log);
	assert_true(pread(fileno(bench->log), log, (1 << 16) - 1, 0) >= 0);
	fclose(bench->log);
	return log;
}

static void assert_totals_are_whole(struct bench *bench)
{
	assert_int_equal(old_rows(), bench->old_rows);
	assert_int_equal(rig_total(&bench->rig, "stack", RIG_EPOCH), bench->rig.samples);
	assert_int_equal(rig_total(&bench->rig, "process,symbol", RIG_EPOCH), bench->rig.samples);
}

static int64_t samples_with_stacks(struct rig *rig, int64_t since, int64_t until)
{
	g_autofree char *params = g_strdup_printf(
		"{\"by\":\"stack\",\"limit\":0,\"since\":\"@%lld\",\"until\":\"@%lld\"}",
		(long long)(since / NS_PER_S), (long long)(until / NS_PER_S));
	g_autoptr(json_object) report = rig_ask(rig, query_report, params, NULL);
	json_object *rows = json_get(report, "rows");
	int64_t samples = 0;

	for (size_t i = 0; i < json_length(rows); i++) {
		json_object *row = json_object_array_get_idx(rows, i);

		if (json_length(json_get(row, "stack")) > 5)
			samples += json_get_int(row, "samples");
	}
	return samples;
}

/* Each sample has a stack of its own. */
static struct batch *deep_batch(struct rig *rig, unsigned int samples, unsigned int depth)
{
	struct batch *batch =
		rig_batch(rig, 10 * NS_PER_S, &(struct rig_load){ samples, 1, 20, 0 });
	g_autofree struct frame *callers = g_new(struct frame, depth);

	for (guint i = 0; i < batch->samples->len; i++) {
		struct sample *sample = &g_array_index(batch->samples, struct sample, i);

		for (unsigned int at = 0; at < depth; at++) {
			struct symbol *caller =
				rig->symbols->pdata[g_rand_int_range(rig->random, 0, 600)];

			callers[at] = (struct frame){ caller, caller->offset + 9 };
		}
		stack_unref(sample->stack);
		sample->stack = stack_create(callers, depth, false);
	}
	return batch;
}

static void store_under_cap(struct rig *rig, struct batch *made)
{
	AUTO(batch) *batch = made;
	struct error error;

	assert_int_equal(store_write(rig->store, &batch, 1, &error), 0);
	assert_in_range(store_bytes_on_disk(), 0, rig->config.max_disk);
	assert_int_equal(store_maintain(rig->store, batch->end, &error), 0);
	assert_in_range(store_bytes_on_disk(), 0, rig->config.max_disk);
}

static int record(struct rig *rig, uint32_t owner, const char *name, unsigned int samples,
		  struct error *error)
{
	AUTO(batch) *batch = deep_batch(rig, samples, samples > 1000 ? 6 : 900);
	int result = store_write_recording(rig->store,
					   &(struct recording){ .name = (char *)name,
								.owner = owner,
								.start = batch->start,
								.end = batch->end,
								.event_count = 1,
								.events = { rig->events.events[0] },
								.samples = batch->samples },
					   error);

	rig->samples -= samples;
	assert_in_range(store_bytes_on_disk(), 0, rig->config.max_disk);
	return result;
}

TEST(a_recording_loses_outer_callers_to_fit_in_its_owners_share)
{
	g_autoptr(json_object) report = NULL;
	g_autofree char *log = NULL;
	struct bench bench;
	struct error error;

	begin(&bench, CAP, OLD_DAYS);
	assert_int_equal(record(&bench.rig, 0, "roots", 200, &error), 0);
	assert_int_equal(record(&bench.rig, 5001, "users", 200, &error), 0);
	assert_int_equal(rig_sql("SELECT shortened FROM recording WHERE name = 'roots'"), 0);
	assert_int_equal(rig_sql("SELECT shortened FROM recording WHERE name = 'users'"), 200);
	assert_in_range(rig_sql("SELECT bytes FROM recording WHERE name = 'users'"), 1, CAP / 16);
	assert_int_equal(record(&bench.rig, 0, "roots", 600, &error), 0);
	report = rig_ask(&bench.rig, query_report, "{'record':'roots','by':'stack','limit':1}",
			 NULL);
	assert_int_equal(json_length(json_get(
				 json_object_array_get_idx(json_get(report, "rows"), 0), "stack")),
			 257);
	assert_contains(json_line(json_get(report, "notes")),
			"600 of this recording's samples lost");
	log = end(&bench);
	assert_string_equal(log, "");
}

TEST(a_recording_that_cannot_fit_is_refused_and_costs_nothing)
{
	g_autofree char *log = NULL;
	struct bench bench;
	struct error error;

	begin(&bench, CAP, OLD_DAYS);
	assert_int_equal(record(&bench.rig, 5001, "huge", 25000, &error), -EFBIG);
	assert_contains(error.text, "--max-disk leaves it");
	assert_int_equal(rig_sql("SELECT count(*) FROM recording"), 0);
	assert_totals_are_whole(&bench);
	assert_int_equal(samples_with_stacks(&bench.rig, RIG_EPOCH, bench.rig.now), 100 * OLD_DAYS);
	log = end(&bench);
	assert_string_equal(log, "");
}

TEST(recordings_push_out_their_owners_older_ones)
{
	g_autofree char *log = NULL;
	struct bench bench;
	struct error error;

	begin(&bench, CAP, OLD_DAYS);
	assert_int_equal(record(&bench.rig, 0, "modest", 10, &error), 0);
	for (char name[] = "a"; *name <= 'l'; (*name)++)
		assert_int_equal(record(&bench.rig, 5001, name, 30, &error), 0);
	assert_int_equal(rig_sql("SELECT count(*) FROM recording WHERE name IN ('modest', 'l')"),
			 2);
	assert_int_equal(rig_sql("SELECT count(*) FROM recording WHERE name = 'a'"), 0);
	assert_totals_are_whole(&bench);
	assert_int_equal(samples_with_stacks(&bench.rig, RIG_EPOCH, bench.rig.now), 100 * OLD_DAYS);
	log = end(&bench);
	assert_contains(log, "deleted early to stay under --max-disk: ");
	assert_contains(log, " recordings; raise it");
}

TEST(users_recordings_never_push_out_roots)
{
	g_autofree char *log = NULL;
	struct bench bench;
	struct error error;

	begin(&bench, CAP, OLD_DAYS);
	assert_int_equal(record(&bench.rig, 0, "roots", 300, &error), 0);
	for (uint32_t user = 5001; user <= 5020; user++)
		assert_int_equal(record(&bench.rig, user, "users", 80, &error), 0);
	assert_int_equal(rig_sql("SELECT count(*) FROM recording WHERE name = 'roots'"), 1);
	assert_totals_are_whole(&bench);
	log = end(&bench);
	assert_contains(log, " recordings; raise it");
}

/* Together their stacks are more than one blob may hold. */
TEST(a_rollup_of_very_deep_stacks_keeps_every_sample)
{
	struct error error;
	struct rig rig;

	rig_init(&rig, UINT64_C(4000) << 20);
	for (int i = 0; i < 3; i++) {
		AUTO(batch) *batch = deep_batch(&rig, 4500, 1000);

		assert_int_equal(rig_store(&rig, batch, &error), 0);
	}
	rig_run(&rig, 1, 300 * NS_PER_S, &usual);
	assert_int_equal(rig_sql("SELECT sum(samples) FROM detail JOIN bucket ON bucket.id = "
				 "bucket_id WHERE tier = 1"),
			 rig.samples);
	rig_clear(&rig);
}

TEST(a_recording_makes_room_by_replacing_its_namesake)
{
	g_autofree char *log = NULL;
	struct bench bench;
	struct error error;

	begin(&bench, CAP, OLD_DAYS);
	assert_int_equal(record(&bench.rig, 0, "other", 50, &error), 0);
	for (int again = 0; again < 8; again++)
		assert_int_equal(record(&bench.rig, 0, "same", 200, &error), 0);
	assert_int_equal(rig_sql("SELECT count(*) FROM recording"), 2);
	log = end(&bench);
	assert_string_equal(log, "");
}

TEST(a_storm_of_deep_stacks_loses_its_own)
{
	g_autofree char *log = NULL;
	struct bench bench;

	begin(&bench, CAP, OLD_DAYS);
	for (int i = 0; i < 40; i++)
		store_under_cap(&bench.rig, deep_batch(&bench.rig, i % 8 ? 60 : 1500, 900));
	assert_totals_are_whole(&bench);
	assert_int_equal(samples_with_stacks(&bench.rig, RIG_EPOCH, RIG_EPOCH + OLD_DAYS * DAY),
			 100 * OLD_DAYS);
	assert_int_equal(rig_sql("SELECT max(folding) FROM bucket WHERE " OLD), 0);
	assert_true(rig_sql("SELECT max(folding) FROM bucket") > 0);
	log = end(&bench);
	assert_string_equal(log, "");
}

/* Processes and objects that each have a long name of their own, which no cap folds together. */
static struct batch *strangers(struct rig *rig, unsigned int count)
{
	struct batch *batch = rig_batch(rig, 10 * NS_PER_S, &nothing);

	for (; count--; rig->samples++) {
		g_autofree char *path = g_strdup_printf("/%0200u", ++rig->last_pid);
		AUTO(process) *process = process_create(&(struct process){
			.id = rig->last_pid, .pid = rig->last_pid, .uid = 5001, .cgroup = path });
		AUTO(symbol) *symbol = symbol_create_unnamed(
			&(struct object){ .kind = OBJECT_FILE, .path = path });

		batch_add(batch, &(struct sample){ .process = process,
						   .leaf = { symbol, 4 },
						   .time = batch->start,
						   .sequence = batch->sequence,
						   .samples = 1,
						   .value = RIG_PERIOD });
	}
	return batch;
}

TEST(a_storm_of_names_is_folded_into_its_user)
{
	AUTO(batch) *first = NULL;
	g_autofree char *log = NULL;
	struct sample *sample;
	struct batch *late;
	struct bench bench;

	begin(&bench, CAP, OLD_DAYS);
	first = strangers(&bench.rig, 150);
	store_under_cap(&bench.rig, model_ref(first));
	for (int i = 0; i < 50; i++)
		store_under_cap(&bench.rig, strangers(&bench.rig, 150));
	assert_true(rig_sql("SELECT sum(samples) FROM samples WHERE comm = '[other]'") > 1000);

	/* A name that comes late finds the sample that it corrects. */
	late = rig_batch(&bench.rig, NS_PER_S, &nothing);
	sample = &g_array_index(first->samples, struct sample, 0);
	batch_add(late, &(struct sample){ .process = sample->process,
					  .leaf = sample->leaf,
					  .sequence = first->sequence,
					  .samples = -1,
					  .value = -RIG_PERIOD });
	batch_add(late, &(struct sample){ .process = sample->process,
					  .leaf = { bench.rig.jit, 4 },
					  .sequence = first->sequence,
					  .samples = 1,
					  .value = RIG_PERIOD });
	store_under_cap(&bench.rig, late);
	assert_int_equal(rig_sql("SELECT count(*) FROM histogram WHERE samples <= 0"), 0);

	assert_int_equal(rig_sql("SELECT sum(samples) FROM samples WHERE uid = 5001"), 51 * 150);
	assert_totals_are_whole(&bench);
	log = end(&bench);
	assert_contains(log, "the rarest detail of ");
}

TEST(a_flood_of_marks_costs_marks_and_narrow_buckets)
{
	g_autofree char *log = NULL;
	struct bench bench;
	struct error error;

	begin(&bench, 1 << 20, OLD_DAYS);
	for (unsigned int i = 0; i < 1500; i++) {
		AUTO(batch) *batch =
			rig_batch(&bench.rig, 5 * NS_PER_S, &(struct rig_load){ 10, 1, 20, 0 });

		batch->mark = g_strdup_printf("mark-%055u", i);
		batch->mark_owner = i ? 5000 + i % 10 : 0;
		assert_int_equal(rig_store(&bench.rig, batch, &error), 0);
		assert_in_range(store_bytes_on_disk(), 0, 1 << 20);
	}
	assert_int_equal(rig_sql("SELECT count(*) FROM mark WHERE owner = 0"), 1);
	assert_totals_are_whole(&bench);
	log = end(&bench);
	assert_contains(log, " marks");
	assert_contains(log, " narrow buckets");
}

TEST(days_grow_coarser_before_any_is_deleted)
{
	g_autofree char *log = NULL;
	struct bench bench;
	struct error error;

	begin(&bench, CAP, 150);
	bench.rig.config.max_disk = 400 << 10;
	assert_int_equal(rig_reopen(&bench.rig, &error), 0);
	rig_run(&bench.rig, 1, NS_PER_S, &usual);
	assert_in_range(store_bytes_on_disk(), 0, 400 << 10);
	assert_int_equal(rig_total(&bench.rig, "comm", RIG_EPOCH), bench.rig.samples);
	assert_true(rig_sql("SELECT comm = '[other]' FROM samples ORDER BY time"));
	assert_false(rig_sql("SELECT comm = '[other]' FROM samples ORDER BY time DESC"));

	bench.rig.config.max_disk = 150 << 10;
	assert_int_equal(rig_reopen(&bench.rig, &error), 0);
	rig_run(&bench.rig, 1, NS_PER_S, &usual);
	assert_int_equal(rig_total(&bench.rig, "comm", bench.rig.now - 2 * NS_PER_S), 200);
	assert_true(rig_sql("SELECT min(start) FROM bucket") > RIG_EPOCH);
	log = end(&bench);
	assert_contains(log, " whole days");
}

TEST(last_nights_hours_do_not_go_with_the_older_ones_of_their_day)
{
	const int64_t first_day = RIG_EPOCH + OLD_DAYS * DAY;
	g_autofree char *count = g_strdup_printf(
		"SELECT count(*) FROM bucket WHERE tier = 2 AND start BETWEEN %" G_GINT64_FORMAT
		" AND %" G_GINT64_FORMAT,
		first_day, first_day + DAY - 1);
	g_autofree char *log = NULL;
	struct bench bench;
	int64_t hours;

	begin(&bench, CAP / 4, OLD_DAYS);
	rig_run(&bench.rig, 36, DAY / 24, &(struct rig_load){ 2000, 5, 600, 0 });
	hours = rig_sql(count);
	assert_totals_are_whole(&bench);
	log = end(&bench);
	assert_contains(log, "the rarest detail");
	assert_int_equal(hours, 24);
}

TEST(only_a_busy_day_gives_up_its_rows_after_a_month)
{
	struct rig rig;
	struct db db;

	rig_init(&rig, CAP);
	rig_run(&rig, OLD_DAYS, DAY, &usual);
	db_open(&db, DB_WRITABLE);
	for (int is_busy = 0; is_busy <= 1; is_busy++) {
		g_autoptr(GArray) claims = NULL;

		db_value(&db, "UPDATE bucket SET abridged = ?", is_busy);
		claims = quotas_list(&db, CAP);
		for (int age = 0; age < OLD_DAYS; age++)
			assert_int_equal(g_array_index(claims, struct claim, age).keeps_rows,
					 !is_busy || age < 31);
	}
	db_close(&db);
	rig_clear(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_recording_loses_outer_callers_to_fit_in_its_owners_share),
		cmocka_unit_test(a_recording_that_cannot_fit_is_refused_and_costs_nothing),
		cmocka_unit_test(recordings_push_out_their_owners_older_ones),
		cmocka_unit_test(users_recordings_never_push_out_roots),
		cmocka_unit_test(a_rollup_of_very_deep_stacks_keeps_every_sample),
		cmocka_unit_test(a_recording_makes_room_by_replacing_its_namesake),
		cmocka_unit_test(a_storm_of_deep_stacks_loses_its_own),
		cmocka_unit_test(a_storm_of_names_is_folded_into_its_user),
		cmocka_unit_test(a_flood_of_marks_costs_marks_and_narrow_buckets),
		cmocka_unit_test(last_nights_hours_do_not_go_with_the_older_ones_of_their_day),
		cmocka_unit_test(only_a_busy_day_gives_up_its_rows_after_a_month),
		cmocka_unit_test(days_grow_coarser_before_any_is_deleted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
